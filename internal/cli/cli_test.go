package cli

import (
	"os"
	"strings"
	"testing"
)

// asProgram makes the test binary act as infersweep, for the commands that
// start infersweep again and for tests that signal a real process.
const asProgram = "INFERSWEEP_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit(Main())
	}
	if err := os.Setenv(asProgram, "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// outcome is what a user sees of one command.
type outcome struct {
	status         int
	stdout, stderr string
}

func invoke(t testing.TB, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	status := Run(t.Context(), args, &stdout, &stderr)
	return outcome{status, stdout.String(), stderr.String()}
}

// expect stops the test unless the command exited with status and wrote each
// of texts to standard error.
func (o outcome) expect(t testing.TB, status int, texts ...string) outcome {
	t.Helper()
	if o.status != status {
		t.Fatalf("exit status %d, want %d\nstdout: %s\nstderr: %s", o.status, status, o.stdout, o.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(o.stderr, text) {
			t.Fatalf("standard error lacks %q:\n%s", text, o.stderr)
		}
	}
	return o
}

func TestBadUsageExitsWith2(t *testing.T) {
	invoke(t, "versoin").expect(t, exitUsage, "version")
	invoke(t, "version", "--stor", "x").expect(t, exitUsage, "did you mean --store?")
	invoke(t, "version", "extra").expect(t, exitUsage)
}
