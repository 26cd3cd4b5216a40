package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"infersweep/internal/catalog"
	"infersweep/internal/diag"
	"infersweep/internal/golden"
	"infersweep/internal/reach"
)

const (
	// forcedTokens leaves out the token that the target model always yields.
	forcedTokens = "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS"
	// acceptanceRate is a share of the draft, and so on no curve.
	acceptanceRate = "spec-decode-acceptance-rate"
	rowSwitch      = "SYNTHETIC_ACCEPTANCE"
	rowLength      = "SYNTHETIC_ACCEPTANCE_LENGTH"
)

// knob is a setting that simulates acceptance.
type knob struct {
	value
	draft int // the draft length; 0 unless that is one fixed number
}

func knobsOf(row *reach.Row) (knobs []knob) {
	names := []string{"synthetic_acceptance_length", "SGLANG_SIMULATE_ACC_LEN", "spec-decode-acceptance-length", forcedTokens, acceptanceRate}
	add := func(values []value, draft int) {
		for _, v := range values {
			if number, err := strconv.ParseFloat(v.text, 64); v.text != "" && (err != nil || number > 0) { // or else it is off
				knobs = append(knobs, knob{v, draft})
			}
		}
	}
	set, replaces := rowKnob(row)
	set = append(set, settingValues(row, names...)...)
	for _, variant := range row.Variants() {
		values := set
		if !replaces {
			values = slices.Concat(set, recipeValues(variant, names...))
		}
		if len(values) > 0 {
			add(values, variant.DraftLength())
		}
	}
	if row.Variants() != nil {
		return knobs
	}
	for _, script := range row.Scripts {
		set = append(set, scriptValues(script, names...)...)
	}
	if len(set) > 0 {
		add(set, scriptDraftLength(row.Scripts))
	}
	return knobs
}

// rowKnob is the length that a launcher writes over the recipe's.
func rowKnob(row *reach.Row) (values []value, on bool) {
	text, pos, _ := row.Setting(rowSwitch)
	if !strings.EqualFold(text, "true") {
		return nil, false
	}
	if values = settingValues(row, rowLength); values == nil {
		values = []value{{rowSwitch, text, pos}} // the launcher looks it up
	}
	return values, true
}

func scriptDraftLength(scripts []*reach.Source) (draft int) {
	for _, script := range scripts {
		for _, v := range scriptValues(script, "num_speculative_tokens", "speculative-num-steps", "max_draft_len") {
			length, err := strconv.Atoi(v.text)
			if err != nil || draft != 0 && length != draft {
				return 0
			}
			draft = length
		}
	}
	return draft
}

func goldenMismatch(p *pass, c *reach.Config) {
	curves, _ := curvesOf(p.Index, c)
	for _, row := range c.Rows {
		if curves == nil || !row.Block.Agentic() {
			continue
		}
		for _, k := range knobsOf(row) {
			k.compare(p, c, curves)
		}
	}
}

func (k knob) compare(p *pass, c *reach.Config, curves []golden.Curve) {
	length, err := strconv.ParseFloat(k.text, 64)
	if err != nil || k.name == acceptanceRate {
		return
	}
	given, offset := k.text, 0.0
	if k.name == forcedTokens {
		given, offset = fmt.Sprintf("%s, for a length of %.2f,", k.text, length+1), 1
	}
	valid := golden.Values(curves, k.draft)
	if slices.ContainsFunc(valid, func(v float64) bool { return golden.Same(v, length+offset) }) {
		return
	}
	var texts []string
	for _, v := range valid {
		texts = append(texts, fmt.Sprintf("%.2f", v-offset))
	}
	at, hint := "any draft length", "take the value for the draft length from "+golden.Dir
	if k.draft != 0 {
		at = fmt.Sprintf("draft length %d", k.draft)
	}
	if k.draft != 0 && valid != nil {
		hint = "use " + strings.Join(texts, " or ")
	}
	p.report(c.Key, k.pos, hint, "%s %s is on no golden curve of %s at %s", k.name, given, c.ModelPrefix, at)
}

func goldenMissing(p *pass, row *reach.Row) {
	// In the newer layout the golden value is filled in at launch.
	if !row.Block.Agentic() || !row.Drafts() || p.Catalog.Stage > catalog.StageClassic || knobsOf(row) != nil {
		return
	}
	var pos diag.Pos
	switch variants := row.Variants(); {
	case variants != nil && variants[0].Schema == 1:
		pos = variants[0].At("backend")
	case runsScript(row) && !row.Config.Multinode: // a multi-node script only submits the one that starts the server
		pos = diag.Pos{File: row.Scripts[0].Path}
	default:
		return
	}
	p.report(row.Config.Key, pos, "set the value from "+golden.Dir+" for throughput runs",
		"an agentic row drafts, but nothing sets its acceptance length")
}

func syntheticMisuse(p *pass, row *reach.Row) {
	if row.Block.Agentic() {
		return
	}
	for _, k := range knobsOf(row) {
		p.report(row.Config.Key, k.pos, "remove it: only agentic rows simulate acceptance", "a fixed-length row sets %s to %s", k.name, k.text)
	}
}
