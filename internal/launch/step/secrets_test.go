package step

import (
	"fmt"
	"strings"
	"testing"
)

func TestASecretIsHiddenWhereverItsOutputIsCut(t *testing.T) {
	const output = "key=hf_abcdef, hf_abcdef99, size=1234567 first-key second-keyh\nhf_ab"
	const want = "key=$HF_TOKEN, $LONG_TOKEN, size=1234567 $API_KEY $ADMIN_API_KEY\nhf_ab"
	secrets := Spec{
		Argv: []string{"engine", "--size", "1234567", "--api-key", "first-key", "--admin-api-key=second-keyh"},
		Env:  []string{"HF_TOKEN=hf_abcdef", "SIZE=1234567"}, Hide: Secrets{"hf_abcdef99": "LONG_TOKEN"},
	}.Secrets()
	for cut := range len(output) {
		var log strings.Builder
		h := secrets.hider(&log)
		fmt.Fprint(h, output[:cut])
		fmt.Fprint(h, output[cut:])
		if h.flush(); log.String() != want {
			t.Errorf("cut at %d: %q", cut, log.String())
		}
	}
}
