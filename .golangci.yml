version: "2"
run:
  build-tags: [players, lab, spark, origins, deploy]
linters:
  default: standard
  enable: [copyloopvar, errorlint, intrange, misspell, nolintlint, unconvert, unparam, usestdlibvars]
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/vipeer-cdn/vipeer/internal/testnet]
  exclusions:
    rules:
      - {path: _test\.go, linters: [usestdlibvars, unparam]}
formatters:
  enable: [gofmt]
