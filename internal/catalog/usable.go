package catalog

import "slices"

// Salvage returns the broken entries whose faults leave their servers and
// concurrencies clear, in the form of valid ones. They can be checked further,
// so that one fault hides no other, but must never be run.
func (m Master) Salvage() (configs []*Config) {
	for _, c := range m.Broken {
		if c.isClear() {
			c.normalize()
			configs = append(configs, c)
		}
	}
	return configs
}

func (c *Config) isClear() bool {
	if _, known := c.Node.Get("multinode").Bool(); !known || slices.Contains([]string{c.Image, c.ModelPrefix, c.Precision, c.Framework, c.Runner}, "") {
		return false
	}
	for b, p := range c.Points() {
		if !b.Agentic() && min(b.ISL, b.OSL) < 1 || !p.isClear(c.Multinode) {
			return false
		}
	}
	return true
}

func (p *Point) isClear(multinode bool) bool {
	listed := len(p.ConcList) > 0 && slices.Min(p.ConcList) > 0
	ranged := p.ConcList == nil && 0 < p.ConcStart && p.ConcStart <= p.ConcEnd
	sized := func(w *Worker) bool { return w != nil && w.Node != nil && w.GPUs() > 0 }
	switch {
	case !listed && !ranged || p.SpecDecoding == "":
		return false
	case !multinode:
		return p.GPUs() > 0 && p.Prefill == nil && p.Decode == nil && p.Worker == nil
	case p.Worker != nil:
		return sized(p.Worker)
	default:
		return sized(p.Prefill) && sized(p.Decode)
	}
}
