package shell

import (
	"strings"
	"testing"
)

func FuzzScript(f *testing.F) {
	f.Add("A=${B:=3}\n(cd /lib/site-packages; sed -ri -e s/a/b/ $A) | xargs cp -t x\nserve --len $A --s.len=2 ${C:+--len.a 1}")
	f.Add("cat > x <<E\ncontainers:\n  a: $B\nE\ncp -rT \"$GITHUB_WORKSPACE/a\" b\nbash -c 'git -C x apply; $P install a.py'")
	f.Add("printf -v J '{\"len\": %d}' 3; sudo tar xf a -C /sgl-workspace; for i in 1 2; do eval \"python -c $(x)\"; done")
	f.Fuzz(func(t *testing.T, source string) {
		Canonical(source)
		script, err := Parse(source)
		if err != nil {
			return
		}
		script.Copies()
		script.Containers()
		script.FileNames(".py")
		for _, value := range script.Settings("len") {
			script.Literals(value)
		}
		for _, patch := range script.Patches() {
			if strings.Contains(patch.Code, "\n") {
				t.Errorf("the excerpt %q has several lines", patch.Code)
			}
		}
	})
}
