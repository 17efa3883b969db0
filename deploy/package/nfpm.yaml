# deploy/package.sh sets the variables, and runs nfpm in the folder that it has staged.
name: vipeer
arch: ${GOARCH}
version: ${VERSION}
version_schema: none
release: 1
section: net
priority: optional
maintainer: The ViPeeR project <maintainers@vipeer.example>
homepage: https://github.com/vipeer-cdn/vipeer
description: |
  distributed video cache for an ISP's own network
  Unmodified DASH and HLS players get video from a nearby edge, and all the
  nodes act as one cache, so that each byte crosses the paid transit link as
  seldom as possible.
depends: [ca-certificates]
changelog: changelog.yaml
umask: 0o022

# No fleet file is shipped, so that no upgrade or removal can touch the operator's.
contents:
  - {src: vipeer/vipeer, dst: /usr/bin/vipeer}
  - {src: vipeer/systemd/vipeer@.service, dst: /lib/systemd/system/vipeer@.service, packager: deb}
  - {src: vipeer/systemd/vipeer@.service, dst: /usr/lib/systemd/system/vipeer@.service, packager: rpm}
  - {src: vipeer/systemd/sysusers.conf, dst: /usr/lib/sysusers.d/vipeer.conf}
  - {src: vipeer/systemd/sysctl.conf, dst: /usr/lib/sysctl.d/30-vipeer.conf}
  - {dst: /etc/vipeer, type: dir}
  - {dst: /var/lib/vipeer, type: dir}
  # So the default "state: state" is right both here and where init runs.
  - {src: /var/lib/vipeer, dst: /etc/vipeer/state, type: symlink}
  - {src: vipeer/completions/vipeer.bash, dst: /usr/share/bash-completion/completions/vipeer}
  - {src: vipeer/completions/vipeer.fish, dst: /usr/share/fish/vendor_completions.d/vipeer.fish}
  - {src: vipeer/completions/vipeer.zsh, dst: /usr/share/zsh/vendor-completions/_vipeer, packager: deb}
  - {src: vipeer/completions/vipeer.zsh, dst: /usr/share/zsh/site-functions/_vipeer, packager: rpm}
  - {src: vipeer/share, dst: /usr/share/vipeer, type: tree}
  - {src: vipeer/doc, dst: /usr/share/doc/vipeer, type: tree}
  - {src: package/lintian-overrides, dst: /usr/share/lintian/overrides/vipeer, packager: deb}

scripts:
  postinstall: package/postinstall.sh
  preremove: package/preremove.sh
  postremove: package/postremove.sh

overrides:
  deb:
    depends: [ca-certificates, systemd | passwd]
  rpm:
    depends: [ca-certificates, (systemd or shadow-utils)]
