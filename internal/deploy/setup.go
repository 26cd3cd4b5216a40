package deploy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
)

const (
	dynamoRepository = "https://github.com/ai-dynamo/dynamo.git"
	// pipInstall also works where the image's Python is marked as the system's.
	pipInstall = "PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --quiet"
	// DynamoIndex carries Dynamo's nightly builds.
	DynamoIndex = "https://pypi.nvidia.com"
)

func (s Setup) lacksFolder(site Site) bool {
	return site.Configs == "" && (s.Script != "" || s.Dynamo != nil && s.Dynamo.Version == "" && site.Wheels == "")
}

// prelude gives the shell commands that carry out the setup.
func (s Setup) prelude(site Site) []string {
	var steps []string
	if s.Preamble != "" {
		steps = append(steps, s.Preamble)
	}
	if s.Script != "" {
		steps = append(steps, "bash "+Quote(path.Join(site.Configs, s.Script)))
	}
	if s.Dynamo != nil {
		steps = append(steps, s.Dynamo.command(cmp.Or(site.Wheels, path.Join(site.Configs, "dynamo-wheels"))))
	}
	return steps
}

// command installs once per Python environment: the tasks of an MPI step share
// one container, and two pips at a time would corrupt it. The mark names the
// build, since an environment outside a container outlives the run.
func (i Install) command(cache string) string {
	const once = `mark=$(python3 -c 'import sys; print(sys.prefix)')/.infersweep-dynamo; ` +
		`exec 9>>"$mark"; flock 9; if [ "$(cat "$mark")" != %[1]s ]; then %[2]s; echo %[1]s >"$mark"; fi`
	version := i.Version + i.Wheel
	packages := Quote("ai-dynamo-runtime=="+version) + " " + Quote("ai-dynamo=="+version)
	var install string
	switch {
	case i.Commit != "":
		install = i.build(cache)
	case i.Wheel != "":
		install = fmt.Sprintf("%s --pre --no-deps --find-links %s --extra-index-url %s %s", pipInstall, Quote(cache), DynamoIndex, packages)
	default:
		install = fmt.Sprintf("%s --extra-index-url %s %s", pipInstall, DynamoIndex, packages)
	}
	return "bash -ec " + Quote(fmt.Sprintf(once, Quote(version+i.Commit), install))
}

// build compiles a commit into wheels that all nodes share, unless another has. It
// is for one processor architecture, and appears under its name only when whole.
func (i Install) build(cache string) string {
	key := sha256.Sum256([]byte(i.Git + " " + i.Commit))
	return strings.Join([]string{
		fmt.Sprintf(`wheels=%s/%x-$(uname -m)`, Quote(cache), key[:8]),
		`mkdir -p "$wheels.part"`, `exec 8>>"$wheels.lock"`, `flock 8`,
		`if [ ! -d "$wheels" ]; then apt-get update -qq`,
		`apt-get install -y -qq curl git libclang-dev protobuf-compiler`,
		`PATH=$PATH:$HOME/.cargo/bin`,
		`command -v cargo || curl --proto =https -sSf https://sh.rustup.rs | sh -s -- -y -q`,
		pipInstall + " maturin", `cd "$(mktemp -d)"`,
		"git clone -q -- " + Quote(i.Git) + " .",
		fmt.Sprintf("git checkout -q %[1]s || { git fetch -q origin %[1]s; git checkout -q FETCH_HEAD; }", Quote(i.Commit)),
		`RUSTFLAGS="$RUSTFLAGS -C target-cpu=native --cfg tokio_unstable" python3 -m maturin build --release -m lib/bindings/python/Cargo.toml -o "$wheels.part"`,
		`python3 -m pip wheel --quiet --no-deps -w "$wheels.part" .`,
		`mv "$wheels.part" "$wheels"; fi`, `flock -u 8`,
		pipInstall + ` --force-reinstall --no-deps "$wheels"/*.whl`, pipInstall + ` "$wheels"/*.whl`,
	}, "; ")
}

// Quote returns word as a POSIX shell must read it to get exactly that word.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
