//go:build !linux

package node

func releaseCode() {}
