package plan

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"infersweep/internal/changelog"
)

// entries reads a changelog whose entries have these fields beside the required ones.
func entries(t *testing.T, fields ...string) []*changelog.Entry {
	t.Helper()
	var text []byte
	for _, own := range fields {
		text = fmt.Appendf(text, "- {description: [d], pr-link: XXX, %s}\n", own)
	}
	read, findings := changelog.Read(fstest.MapFS{changelog.File: {Data: text}})
	if findings != nil {
		t.Fatal(findings)
	}
	return read
}

func TestEntries(t *testing.T) {
	const split, agentic = "config-keys: [otter-split]", ", scenario-type: [agentic-coding]"
	for _, c := range []struct {
		fields     []string
		options    EntryOptions
		want, text string
	}{
		{[]string{split}, EntryOptions{}, "64x16 32 8 64x16!64 32!32", ""},
		{[]string{split + agentic, split}, EntryOptions{}, "32 8 64x16 32!32 64x16!64", ""},
		{[]string{split, split + ", all-evals: true"}, EntryOptions{}, "64x16 32 8 16x64! 8x32!32", ""},
		{[]string{split + ", eval-min-prefill-ep: 2"}, EntryOptions{EvalsOnly: true}, "32!32", ""},
		{[]string{"config-keys: ['*'], no-evals: true"}, EntryOptions{Trim: true}, "6 16 8", ""},
		{[]string{"config-keys: ['otter-spli?']"}, EntryOptions{}, "error", `did you mean "otter-split"?`},
		{[]string{split + ", retired: true"}, EntryOptions{}, "error", "is still there"},
	} {
		cat := load(t, master)
		rows, findings := Entries(cat, cat, entries(t, c.fields...), c.options)
		expect(t, rows, findings, c.want, c.text)
	}
}

func TestFingerprintHashesTheRowWithoutConcurrency(t *testing.T) {
	rows, _ := Entries(nil, load(t, master), entries(t, "config-keys: [otter-single]"), EntryOptions{})
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(`{"dcp-size":1,"disagg":false,"dp-attn":false,"ep":4,"framework":"vllm",`+
		`"image":"engine:1","isl":8192,"max-model-len":9472,"model":"zoo/Otter","model-prefix":"otter","osl":1024,"pcp-size":1,`+
		`"pp":1,"precision":"fp8","run-eval":false,"runner":"z1","spec-decoding":"none","tp":4}`)))
	if rows[0].Fingerprint != want || rows[5].Fingerprint != want || rows[6].Fingerprint != "" {
		t.Errorf("got %q, %q and for an eval %q", rows[0].Fingerprint, rows[5].Fingerprint, rows[6].Fingerprint)
	}
}

func TestAppendOnly(t *testing.T) {
	const split = "append-only: true, config-keys: [otter-split]"
	for _, c := range []struct {
		edits      []string
		fields     []string
		want, text string
	}{
		{[]string{"[64, 16]", "[128, 64, 16, 4]", "[32, 8]", "[32, 8, 2]"}, []string{split}, "128x4 2", ""},
		{nil, []string{split}, "error", "adds no point"},
		{[]string{"[64, 16]", "[64, 32]"}, []string{split}, "error", "8k1k point at concurrency 16 is altered or gone"},
		{[]string{"engine:1", "engine:2"}, []string{"append-only: true, config-keys: ['*']"}, "error", "moves from image engine:1 to engine:2"},
		{[]string{"[64, 16]", "[64, 16, 4]", "conc-end: 100", "conc-end: 200"}, []string{split}, "error", "otter-single: the config changed"},
		{[]string{"[64, 16]", "[64, 16, 4]", "[32, 8]", "[32, 8, 2]"}, []string{split + ", scenario-type: [fixed-seq-len]"}, "error", "reaches the scenario agentic-coding"},
		{[]string{"[64, 16]", "[64, 16, 4]"}, []string{split, "config-keys: [otter-single]"}, "error", "an ordinary entry"},
		{[]string{"otter-split:", "otter-new:"}, []string{"append-only: true, config-keys: [otter-new]"}, "error", "the config is new"},
		{[]string{"100}\n", "100}\n      - {tp: 4, spec-decoding: mtp, conc-list: [1]}\n"}, []string{"append-only: true, config-keys: [otter-single]"}, "error", "joins no existing curve"},
	} {
		base, head := load(t, master), load(t, strings.NewReplacer(c.edits...).Replace(master))
		rows, findings := Entries(base, head, entries(t, c.fields...), EntryOptions{})
		expect(t, rows, findings, c.want, c.text)
		if alone := CheckAppendOnly(base, head, entries(t, c.fields...)); len(alone) != len(findings) {
			t.Errorf("checking alone finds:\n%v\nbut planning:\n%v", alone, findings)
		}
	}
}
