//go:build linux

package main

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"infersweep/internal/testenv"
)

// TestMain lets the test binary serve as $FLOOR.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "floor" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestAClientIsJudgedByTheServersAccount(t *testing.T) {
	testenv.Program(t, "taskset")
	t.Setenv("TMPDIR", t.TempDir())
	r := rig{server: testenv.ReferenceServer(t), tries: 1, timeout: time.Minute}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		t.Fatal(err)
	}
	for !allowed.IsSet(r.clientCPU) {
		r.clientCPU++
	}
	c := cell{chat: true, concurrency: 4, prompts: 8, inputLen: 16, outputLen: 10, ratio: 1, ttft: 50 * time.Millisecond, itl: 10 * time.Millisecond}

	got, err := r.run(t.Context(), c, client{"floor", "$FLOOR"})
	if err != nil || got.truth.Chunks != 80 || got.report.MeanTTFT < got.truth.TTFT.Mean || got.cost.underLoad <= 0 || got.cost.underLoad > got.cost.whole {
		t.Errorf("%v: %+v", err, got)
	}
	for command, want := range map[string]string{
		"PROMPTS=4 $FLOOR":                     "4 of 8 requests completed",
		"$FLOOR && echo {} > $OUT/result.json": "lacks a figure",
		"exit 7":                               "exit status 7",
	} {
		if row := r.row(t.Context(), c, client{"bad", command}); !strings.Contains(row, want) {
			t.Errorf("%s: %s", command, row)
		}
	}
	c.itl = 0 // any write is later than that
	if row := r.row(t.Context(), c, client{"floor", "$FLOOR && " + `echo '{"mean_ttft_ms":1,"p99_ttft_ms":1,"mean_tpot_ms":1}' > $OUT/result.json`}); !strings.Contains(row, "discarded") {
		t.Errorf("a late server: %s", row)
	}
}
