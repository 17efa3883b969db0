#!/usr/bin/env bash
# Builds a .deb, an .rpm and a tar archive for Linux into dist/, or into $OUT.
#
#   deploy/package.sh [amd64] [arm64]
#
# It needs Go, git and GNU tar. The version is the one that Go takes from git, or $VERSION.
set -euo pipefail
umask 022
out=$(realpath -m "${OUT:-$(dirname "$0")/../dist}")
cd "$(dirname "$0")/.."
[ $# -gt 0 ] || set -- amd64 arm64

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/vipeer
mkdir -p "$out" "$stage"/{completions,systemd,share/monitoring,doc}
export CGO_ENABLED=0 SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
PATH=$PATH:$work/bin
command -v nfpm >/dev/null || GOBIN=$work/bin go install github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0

build() { go build -buildvcs=true -trimpath -ldflags '-s -w' -o "$1" ./cmd/vipeer; }

build "$work/native"
# dpkg and rpm sort 1.0.0~rc.1 before 1.0.0, and take a hyphen for the start of a release.
VERSION=${VERSION:-$(go version -m "$work/native" | awk '$1 == "mod" { print $3 }')}
VERSION=$(sed 's/^v//; s/-/~/; s/-/./g' <<<"$VERSION")
export VERSION

for shell in bash zsh fish; do
	"$work/native" completion $shell >"$stage/completions/vipeer.$shell"
done
"$work/native" schema >"$stage/share/fleet.schema.json"
cp deploy/monitoring/{prometheus.yaml,alerts.yaml,dashboard.json} "$stage/share/monitoring"
cp deploy/package/{vipeer@.service,sysusers.conf,sysctl.conf} "$stage/systemd"
cp -r README.md CHANGELOG.md docs "$stage/doc"
cp -r deploy/package "$work"
echo "[{semver: '$VERSION-1', date: $(date -ud "@$SOURCE_DATE_EPOCH" +%FT%TZ), packager: '$(sed -n 's/^maintainer: //p' deploy/package/nfpm.yaml)',
  deb: {urgency: medium, distributions: [stable]}, changes: [{note: See CHANGELOG.md.}]}]" >"$work/changelog.yaml"

# The licences of all that is linked in ask to be passed on with it.
{
	echo "Go $(go env GOROOT)"
	GOOS=linux go list -deps -f '{{with .Module}}{{.Path}} {{.Dir}}{{end}}' ./cmd/vipeer | sort -u
} | while read -r module dir; do
	find "$dir" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' | sort | while read -r file; do
		printf '\n==== %s\n\n' "$module"
		cat "$file"
	done
done >"$stage/doc/copyright"

rm -f "$out"/vipeer[_-]*.{deb,rpm,tar.gz} # So that a pattern finds one version.
for arch; do
	GOOS=linux GOARCH=$arch build "$stage/vipeer"
	for format in deb rpm; do
		(cd "$work" && GOARCH=$arch nfpm package --config package/nfpm.yaml --packager $format --target "$out")
	done
	tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
		-czf "$out/vipeer_${VERSION}_linux_$arch.tar.gz" vipeer
done
cd "$out" && sha256sum vipeer[_-]* >SHA256SUMS
