package shell

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func mustParse(t *testing.T, source string) *Script {
	t.Helper()
	script, err := Parse(source)
	if err != nil {
		t.Fatalf("%s\n%v", source, err)
	}
	return script
}

func TestSettingsAreFollowedThroughVariables(t *testing.T) {
	for source, want := range map[string]string{
		"serve --spec.draft_len 3 --spec.draft_len=4 a.draft_len 5":   "3@1 4@1",
		"cat > x <<E\ndraft_len:\n  first: 3\nE":                      "first: 3@2",
		"serve --draft-len.first 3":                                   "first=3@1",
		`: "${draft_len:=3}"`:                                         "3@1",
		"serve ${FAST:+--draft-len 3}":                                "3@1",
		"serve --draft-len 3":                                         "3@1",
		"serve \\\n --draft_len=3":                                    "3@2",
		"export draft_len='3'":                                        "3@1",
		"A=3\nB=$A\nserve --draft-len \"$B\"":                         "3@1",
		"A=2\nif x; then A=4; fi\nARGS=(--draft-len $A)":              "2@1 4@2",
		`serve --draft-len "${A:-5}"`:                                 "5@1",
		"A=3\nJ=\"{\\\"draft_len\\\": $A, \\\"x\\\": 1}\"":            "3@1",
		"A=3\nJ=$(printf '{\"m\":\"%s\",\"draft_len\":%d}' m \"$A\")": "3@1",
		"cat > x <<E\n# draft_len: 1\ndraft_len: 3 # 4\nE":            "3@3",
		`ARGS="--x 1 --draft-len 3 --y"`:                              "3@1",
		"A=$((1+2))\nserve --draft-len $A":                            "?",
		"A=$A\nserve --draft-len $B":                                  "?",
		"# --draft-len 3\necho draft_len=3\nunset draft_len other":    "",
		"serve --max-draft-len 3 --draft-length 4 ${draft_len:+x}":    "",
	} {
		script := mustParse(t, source)
		var got []string
		for _, value := range script.Settings("draft-len") {
			literals, complete := script.Literals(value)
			for _, literal := range literals {
				got = append(got, fmt.Sprintf("%s@%d", literal.Text, literal.Line))
			}
			if !complete {
				got = append(got, "?")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s\ngot %q, want %q", source, got, want)
		}
	}
}

func TestPatches(t *testing.T) {
	for source, patches := range map[string]bool{
		"git -C /src apply fix.diff":                                                       true,
		"curl -s $URL | sudo patch -p1":                                                    true,
		"bash -c 'cd /src && git apply x'":                                                 true,
		"W=https://example.invalid/vllm-1.0-py3.whl\nuv pip install $W":                    true,
		"python3 -m pip install git+https://example.invalid/a/sglang.git@x":                true,
		"pip install -U vllm==1.0":                                                         true,
		"cd /tmp/sglang\npip install -e python/":                                           true,
		"D=/sgl-workspace/x\nF=$D/a.py\nsed -i s/a/b/ \"$F\"":                              true,
		"cd /lib/site-packages/engine\nsed -i s/a/b/ a.py":                                 true,
		"F=$(python -c 'import e; print(e.__file__)')\ncp a.py $F":                         true,
		"cat >> /lib/dist-packages/e.py <<E\nx\nE":                                         true,
		"cat > $D/sitecustomize.py <<E\nx\nE":                                              true,
		"python3 - <<'E'\np = '/sgl-workspace/a.py'\nopen(p, 'w').write('')\nE":            true,
		"python3 - <<'E'\n# site-packages\nopen('/tmp/a', 'w').write('')\nE":               false,
		"# git apply x\necho 'no git apply or sitecustomize'":                              false,
		"pip install vllm-router==1 vllm_router-1-py3.whl git+https://x/lm-eval":           false,
		"cd LMCache\npip install -e .":                                                     false,
		"export PYTHONPATH=/sgl-workspace/a:$PYTHONPATH\nsed -i s/a/b/ r.yaml":             false,
		"cp /lib/site-packages/a.so /tmp/\nsed -n p /lib/site-packages/a.py > /tmp/x":      false,
		"sed -i 's,/lib/site-packages,/opt,' conf.yaml\ncd /sgl-workspace\nserve > my.log": false,
	} {
		if got := mustParse(t, source).Patches(); (len(got) > 0) != patches {
			t.Errorf("%s\ngot %v", source, got)
		}
	}
	if got := Embedded("python", "import e\nopen(e.__file__, 'w')\n").Patches(); len(got) != 1 {
		t.Errorf("a Python file gives %v", got)
	}
}

func TestReadsFlagsAndFileNames(t *testing.T) {
	script := mustParse(t, "require LISTED\necho $SHOWN old.sh\nif (( SIZE > 1 )); then bash \"$(dirname $0)/a.b-c.sh\" --ep-size; fi\nx=$USED/y.shell")
	if script.Reads("LISTED") || script.Reads("SHOWN") || !script.Reads("SIZE") || !script.Reads("USED") {
		t.Errorf("reads %v", script.reads)
	}
	if !script.HasFlag("ep_size") || script.HasFlag("ep") {
		t.Error("a flag is matched as a whole")
	}
	if got := script.FileNames(".sh"); !slices.Equal(got, []string{"a.b-c.sh"}) {
		t.Errorf("names %v", got)
	}
}

func TestLauncher(t *testing.T) {
	script := mustParse(t, `KEY=fixed
cp -rT "$GITHUB_WORKSPACE/a/b" \
  recipes/c/ || exit 1
cp -r "$GITHUB_WORKSPACE/d" e
cat > site.yaml <<E
containers:
  alias: $FILE
  # old: $FILE
  "${KEY}": $FILE
  "$IMAGE": $FILE
other:
  key: 1
E`)
	if got := script.Copies(); !slices.Equal(got, []Copy{{"a/b", "recipes/c"}}) {
		t.Errorf("copies %v", got)
	}
	if got, _ := script.Containers(); !slices.Equal(got, []string{"alias", "fixed"}) {
		t.Errorf("containers %v", got)
	}
}

func TestCanonicalIgnoresOnlyCommentsAndSpacing(t *testing.T) {
	const source = "A=(--x 1)\nif a; then serve --y '#  z'; fi\ncat <<E\nk: 1\nE\n"
	same := "#!/bin/bash\nA=(\n  --x 1 # why\n)\n\nif a\nthen\n  serve \\\n    --y  '#  z'\nfi\ncat <<E\n# note\nk: 1\nE\n"
	if Canonical(source) != Canonical(same) {
		t.Errorf("differ:\n%s\n%s", Canonical(source), Canonical(same))
	}
	for old, changed := range map[string]string{"#  z": "# z", "k: 1": " k: 1", "--x 1": "--x 2"} {
		if Canonical(source) == Canonical(strings.Replace(source, old, changed, 1)) {
			t.Errorf("misses %q becoming %q", old, changed)
		}
	}
}

func TestSyntax(t *testing.T) {
	mustParse(t, "declare -A sizes=([8:1024]=4)\nn=\"${sizes[${TP}:${ISL}]:-3}\"\n")
	for _, huge := range []string{strings.Repeat("(", maxSize), strings.Repeat("a\n", maxSize)} {
		if _, err := Parse(huge); err == nil {
			t.Errorf("accepts %.10q...", huge)
		}
	}
	_, err := Parse("serve\nif x; then\n")
	if bad, ok := errors.AsType[*SyntaxError](err); !ok || bad.Line != 2 {
		t.Errorf("got %v", err)
	}
}

func TestPatchesInOtherSpellings(t *testing.T) {
	const site = "/lib/site-packages/e"
	for _, source := range []string{
		"git --no-pager -c a=b apply x", "git am x", "git -C /sgl-workspace/sglang cherry-pick x", "timeout 5 patch -Np1 -i x",
		`eval "git apply x"`, `bash -eo pipefail -c "git apply x"`, `python3 -c 'run(["git", "-C", d, "apply", f])'`,
		`pip install "$VLLM_WHEEL"`, "I='pip install'\n$I git+https://x/sglang", "pip install -e '/src/sglang/python[all]'",
		"sed -ri s/a/b/ " + site, "sed -i --expression=s/a/b/ " + site, "perl -pi -e s/a/b/ " + site,
		"find " + site + " | xargs sed -i s/a/b/", "cp -t " + site + " a", "/bin/cp a " + site + " -f", "ln -sf a " + site,
		"cd " + site + "\ncat > a.py <<E\nx\nE", "tar xf a -C " + site, "unzip a -d " + site, "wget -qO " + site + " x",
		"D=$(python -c 'print(e.__path__[0])')\ncp a $D",
	} {
		if mustParse(t, source).Patches() == nil {
			t.Errorf("misses %s", source)
		}
	}
	for _, source := range []string{
		"(cd " + site + " && git log -1)\nsed -i s/a/b/ a.json", "V=$(cd " + site + "; ls)\nsed -i s/a/b/ a.json",
		"git -C client checkout x", "git -C", "tar cf a -C " + site + " .", "cp -t /tmp " + site, "ln -s " + site + " /tmp/e",
		"pip install --target /tmp/vllm pandas", "pip install x --extra-index-url https://x/vllm", "sed -n -e p " + site,
	} {
		if got := mustParse(t, source).Patches(); got != nil {
			t.Errorf("%s\ngot %v", source, got)
		}
	}
}

func TestContainersEndWithTheirIndentation(t *testing.T) {
	for _, lines := range []string{
		"containers: \n  alias: a", "containers:\n${MORE}\n  alias: a", "site:\n  containers:\n    alias: a\n  paths:\n    model: b",
		"old_containers:\n  old: a\ncontainers:\n  alias: a",
	} {
		if got, _ := mustParse(t, "cat > x <<E\n"+lines+"\nE").Containers(); !slices.Equal(got, []string{"alias"}) {
			t.Errorf("%s\ngot %v", lines, got)
		}
	}
}
