// Package e2e tests the built program, as separate processes.
//
// The tests that need ffmpeg, Chromium or the players from package.json have the
// build tag "players". Those that also need SeaweedFS and MediaMTX have "origins" as well.
package e2e
