package catalog

import (
	"cmp"
	"slices"
	"strings"

	"infersweep/internal/diag"
	"infersweep/internal/yamldoc"
)

// Master is one master file.
type Master struct {
	Configs []*Config // the valid entries, in file order
	Broken  []*Config // the others, with whatever could be read of them
}

// ParseMaster reads a master file. A faulty entry hides no other.
func ParseMaster(file string, data []byte) (Master, diag.List) {
	var m Master
	root, findings := yamldoc.Parse(file, data, diag.Error)
	if root == nil {
		return m, findings
	}
	if root.Kind != yamldoc.Map {
		return m, append(findings, yamldoc.Invalid(root.Pos, "", "a master file maps config keys to entries, but this holds %s", root.Describe()))
	}
	for _, pair := range root.Pairs {
		config, faults := parseConfig(pair)
		for i := range faults {
			faults[i].Message = pair.Key + ": " + faults[i].Message
		}
		if findings = append(findings, faults...); faults != nil {
			m.Broken = append(m.Broken, config)
			continue
		}
		config.normalize()
		m.Configs = append(m.Configs, config)
	}
	return m, findings
}

func parseConfig(pair yamldoc.Pair) (*Config, diag.List) {
	c := &Config{Key: pair.Key, KeyPos: pair.Pos}
	v := validator{config: c, findings: yamldoc.Decode(pair.Value, c)}
	if v.findings != nil {
		v.hints = map[diag.Pos]string{}
	}
	for _, f := range v.findings {
		v.hints[f.Pos] = cmp.Or(v.hints[f.Pos], f.Hint)
	}
	for _, b := range c.Scenarios.Fixed {
		b.Scenario = FixedSeqLen
	}
	for _, b := range c.Scenarios.Agentic {
		b.Scenario = AgenticCoding
	}
	if strings.Contains(c.Key, "*") {
		v.fail(c.KeyPos, "changelog entries read it as a wildcard", "a config key cannot hold *")
	}
	if _, known := c.Node.Get("multinode").Bool(); known {
		v.entry()
	}
	told := map[diag.Finding]bool{} // each alias of a faulty anchor finds its faults again
	return c, slices.DeleteFunc(v.findings, func(f diag.Finding) bool {
		repeat := told[f]
		told[f] = true
		return repeat
	})
}

// validator applies the rules that span several fields of one config.
type validator struct {
	config   *Config
	hints    map[diag.Pos]string // of the faults in decoding; nil if there were none
	findings diag.List
}

func (v *validator) fail(pos diag.Pos, hint, format string, args ...any) {
	v.findings = append(v.findings, yamldoc.Invalid(pos, hint, format, args...))
}

// need reports each of keys that is absent, unless it is only misspelt.
func (v *validator) need(in yamldoc.Source, what string, keys ...string) {
	for _, key := range keys {
		if !in.Has(key) && !v.suggested(in, key) {
			v.fail(in.Pos(), "", "%s needs %s", what, key)
		}
	}
}

// suggested reports whether a finding already offers key for a field of the map.
func (v *validator) suggested(in yamldoc.Source, key string) bool {
	if v.hints == nil {
		return false
	}
	hint := diag.Suggest(key, []string{key})
	return slices.ContainsFunc(in.Node.Pairs, func(p yamldoc.Pair) bool { return v.hints[p.Pos] == hint })
}

// foreign reports each of keys that is written, even as null.
func (v *validator) foreign(in yamldoc.Source, where string, keys ...string) {
	for _, key := range keys {
		if in.Node.Get(key) != nil {
			v.fail(in.At(key), "remove it", "%s is not valid %s", key, where)
		}
	}
}

// forbid reports each of keys that has a value.
func (v *validator) forbid(in yamldoc.Source, where string, keys ...string) {
	for _, key := range keys {
		if in.Has(key) {
			v.foreign(in, where, key)
		}
	}
}

func (v *validator) entry() {
	c := v.config
	if !c.Multinode {
		v.foreign(c.Source, "unless multinode is true", "kv-p2p-transfer")
		if c.Disagg {
			v.fail(c.At("disagg"), "", "disagg: true needs multinode: true")
		}
	}
	s := c.Scenarios
	if len(s.Fixed)+len(s.Agentic)+len(s.Video) == 0 && v.hints == nil {
		v.fail(c.At("scenarios"), "add one under "+FixedSeqLen+" or "+AgenticCoding, "scenarios holds no block")
	}
	if len(s.Agentic) > 0 && c.Runner != "" && !strings.HasPrefix(c.Runner, ClusterPrefix) {
		v.fail(c.At("runner"), "name one fleet, so that all points run on the same hardware",
			"an agentic config needs a runner that starts with %q, not %q", ClusterPrefix, c.Runner)
	}
	v.component(c.Router, true)
	if c.RecipeDir != "" && !isPlainPath(c.RecipeDir) {
		v.fail(c.At("srt-recipe-dir"), plainPathHint, "srt-recipe-dir %q is not a plain relative path", c.RecipeDir)
	}
	for b := range c.Blocks() {
		if b.Node != nil {
			v.block(b)
		}
	}
}

func (v *validator) block(b *Block) {
	if b.Agentic() {
		v.foreign(b.Source, "on an agentic block", "isl", "osl", "require-power")
	} else {
		v.need(b.Source, "a fixed-length block", "isl", "osl")
		v.foreign(b.Source, "on a fixed-length block", "dram-utilization")
	}
	if share, ok := b.Node.Get("dram-utilization").Float(); ok && (min(share, 1) != share || share <= 0) {
		v.fail(b.At("dram-utilization"), "", "dram-utilization must be above 0 and at most 1, found %v", share)
	}
	for _, p := range b.Points {
		if p.Node != nil {
			v.point(b, p)
		}
	}
}

func (v *validator) component(c *Component, versioned bool) {
	if c == nil || c.Node == nil {
		return
	}
	if versioned {
		v.need(c.Source, "a router", "version")
	}
	if strings.HasPrefix(c.Version, "image:") {
		v.fail(c.At("version"), "give its own release or commit", "the version of %s names an image", c.Name)
	}
}
