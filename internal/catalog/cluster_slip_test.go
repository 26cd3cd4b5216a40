package catalog

import (
	"fmt"
	"strings"
	"testing"
)

func TestARecordTakesNewKeysButNoSlips(t *testing.T) {
	for keys, want := range map[string]string{
		"acount: lab":                "account",
		"cpus_per_task: 8":           "cpus-per-task",
		"qos: high":                  "",
		"account: a, accounts: [a]":  "",
		"cpus-per-node: 8, gre: gpu": "",
	} {
		_, findings := ParseRunners("r.yaml", []byte(`{labels: {"cluster:c": [a]}, clusters: {c:
  {gpus-per-node: 4, arch: x86_64, scheduler: slurm, slurm: {partition: p, exclusive: true, `+keys+`}}}}`))
		if want == "" && findings != nil || want != "" && !strings.Contains(fmt.Sprint(findings.Err()), `did you mean "`+want) {
			t.Errorf("%s: %v", keys, findings)
		}
	}
}
