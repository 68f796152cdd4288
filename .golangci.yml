version: "2"
run:
  build-tags: [gms_pure_go]
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, misspell, nilerr, revive, unconvert]
  settings:
    # A package imports only from its own row and those below it: see docs/architecture.md. Tests may start any part.
    depguard:
      rules:
        host:
          files: ["${base-path}/internal/host/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
        daemon:
          files: ["${base-path}/internal/daemon/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
        ops:
          files: ["${base-path}/internal/ops/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
            - {pkg: github.com/scopememory/scopememory/internal/daemon}
        advice:
          files: ["${base-path}/internal/advice/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
            - {pkg: github.com/scopememory/scopememory/internal/daemon}
            - {pkg: github.com/scopememory/scopememory/internal/ops}
        mcp:
          files: ["${base-path}/internal/mcp/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
            - {pkg: github.com/scopememory/scopememory/internal/daemon}
            - {pkg: github.com/scopememory/scopememory/internal/ops}
            - {pkg: github.com/scopememory/scopememory/internal/advice}
        core:
          files: ["${base-path}/internal/core/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
            - {pkg: github.com/scopememory/scopememory/internal/daemon}
            - {pkg: github.com/scopememory/scopememory/internal/ops}
            - {pkg: github.com/scopememory/scopememory/internal/advice}
            - {pkg: github.com/scopememory/scopememory/internal/mcp}
        public:
          files: ["${base-path}/review/**", "${base-path}/replay/**", "${base-path}/recipes/**", "${base-path}/origins/**", "${base-path}/dolt/**", "${base-path}/proofs/**", "${base-path}/rules/**", "${base-path}/ci/**", "${base-path}/client/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
            - {pkg: github.com/scopememory/scopememory/internal/daemon}
            - {pkg: github.com/scopememory/scopememory/internal/ops}
            - {pkg: github.com/scopememory/scopememory/internal/advice}
            - {pkg: github.com/scopememory/scopememory/internal/mcp}
            - {pkg: github.com/scopememory/scopememory/internal/core}
        base:
          files: ["${base-path}/internal/base/**", "!$test"]
          deny:
            - {pkg: github.com/scopememory/scopememory/internal/testkit}
            - {pkg: github.com/scopememory/scopememory/internal/host}
            - {pkg: github.com/scopememory/scopememory/internal/daemon}
            - {pkg: github.com/scopememory/scopememory/internal/ops}
            - {pkg: github.com/scopememory/scopememory/internal/advice}
            - {pkg: github.com/scopememory/scopememory/internal/mcp}
            - {pkg: github.com/scopememory/scopememory/internal/core}
            - {pkg: github.com/scopememory/scopememory/review}
            - {pkg: github.com/scopememory/scopememory/replay}
            - {pkg: github.com/scopememory/scopememory/recipes}
            - {pkg: github.com/scopememory/scopememory/dolt}
            - {pkg: github.com/scopememory/scopememory/proofs}
            - {pkg: github.com/scopememory/scopememory/rules}
            - {pkg: github.com/scopememory/scopememory/ci}
            - {pkg: github.com/scopememory/scopememory/client}
    misspell:
      mode: restricted
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, golines]
  settings:
    golines:
      max-len: 140
      shorten-comments: false
      reformat-tags: false
      chain-split-dots: true
