package check

import (
	"slices"
	"strings"

	"infersweep/internal/reach"
)

// strategy is a kind of parallelism, and how a script can turn it on.
type strategy struct {
	label, variable string
	switches, sizes []string
}

func parallelismIgnored(p *pass, row *reach.Row) {
	if row.Config.Multinode || !runsScript(row) {
		return
	}
	var wanted []strategy
	if row.EP > 1 {
		wanted = append(wanted, strategy{"ep above 1", "EP_SIZE",
			[]string{"enable-expert-parallel", "moe-a2a-backend", "enable-ep-moe"},
			[]string{"expert-parallel-size", "ep-size", "ep", "moe-expert-parallel-size"}})
	}
	if row.DPAttn {
		wanted = append(wanted, strategy{"dp-attn", "DP_ATTENTION",
			[]string{"enable-dp-attention"},
			[]string{"data-parallel-size", "dp-size", "dp", "enable-attention-dp"}})
	}
	for _, s := range wanted {
		if !slices.ContainsFunc(row.Scripts, s.usedBy) {
			p.report(row.Config.Key, row.Pos(), "use $"+s.variable+" in the script, or correct the row",
				"the row has %s, but %s neither reads %s nor sets such a flag", s.label, row.Scripts[0].Path, s.variable)
		}
	}
}

func (s strategy) usedBy(script *reach.Source) bool {
	if script.Reads(s.variable) || slices.ContainsFunc(s.switches, script.HasFlag) {
		return true
	}
	return slices.ContainsFunc(scriptValues(script, s.sizes...), func(v value) bool { return v.text != "1" && !strings.EqualFold(v.text, "false") })
}

// runsScript reports whether the row runs a script, and all of that could be read.
func runsScript(row *reach.Row) bool {
	return row.Recipe == nil && row.Scripts != nil &&
		!slices.ContainsFunc(row.Scripts, func(s *reach.Source) bool { return s.Findings != nil })
}
