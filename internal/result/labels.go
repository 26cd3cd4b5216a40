package result

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

// Labels say what was measured.
type Labels struct {
	Config       string // the catalog's key; empty for a server that was already up
	Variant      string // tells apart two rows of one config that share topology and concurrency
	Model        string // as the server names it
	ModelPrefix  string // the short name that curves go by; Model stands in when it is empty
	Hardware     string // the chip that really ran
	Cluster      string
	Framework    string
	Precision    string
	SpecDecoding string // "none" without speculative decoding
	Image        string
	Fingerprint  string // upstream's recipe fingerprint
	ISL, OSL     int
	Conc         int
	Load         string // how the load departs from the standard closed loop, such as "rate 4/s"
	Repeat       int    // counts the measurements of one point in one run, from 0
	// Experiment says how the command line departed from the config. Such points have curves of their own.
	Experiment string
	Topology   Topology
	Router     Router
	KVTransfer string
}

// Router names the program in front of the workers. The zero value means none.
type Router struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Topology is how a deployment is spread over its GPUs.
type Topology struct {
	Multinode bool `json:"multinode"`
	Disagg    bool `json:"disagg"`
	Prefill   Role `json:"prefill"` // the only role, unless there are decode workers
	Decode    Role `json:"decode,omitzero"`
}

// Role is one kind of worker. A size other than TP that is left at 0 counts as 1.
type Role struct {
	TP          int    `json:"tp,omitempty"` // 0 where the parallelism is unknown, as for a server that was already up
	PP          int    `json:"pp"`
	EP          int    `json:"ep"`
	DCP         int    `json:"dcp_size"`
	PCP         int    `json:"pcp_size"`
	DPAttention bool   `json:"dp_attention"`
	Workers     int    `json:"workers"`
	GPUs        int    `json:"gpus"`               // of all the role's workers together
	Hardware    string `json:"hardware,omitempty"` // set on both roles where their chips differ
}

// GPUs counts every GPU of the deployment.
func (t Topology) GPUs() int { return t.Prefill.GPUs + t.Decode.GPUs }

// String is a short name such as "TP8 EP8 DPA" or "2×TP4 → TP16".
func (t Topology) String() string {
	if t.Decode.GPUs == 0 {
		return t.Prefill.String()
	}
	return t.Prefill.String() + " → " + t.Decode.String()
}

func (r Role) String() string {
	switch {
	case r.TP == 0 && r.GPUs == 1:
		return "1 GPU"
	case r.TP == 0:
		return fmt.Sprintf("%d GPUs", r.GPUs)
	}
	var name strings.Builder
	if r.Workers > 1 {
		fmt.Fprintf(&name, "%d×", r.Workers)
	}
	fmt.Fprintf(&name, "TP%d", r.TP)
	for _, size := range []struct {
		name string
		n    int
	}{{"PP", r.PP}, {"EP", r.EP}, {"DCP", r.DCP}, {"PCP", r.PCP}} {
		if size.n > 1 {
			fmt.Fprintf(&name, " %s%d", size.name, size.n)
		}
	}
	if r.DPAttention {
		name.WriteString(" DPA")
	}
	return name.String()
}

// Normal returns the one spelling of a topology: every size that counts as 1
// is 1, and a decode role without GPUs is absent.
func (t Topology) Normal() Topology {
	t.Prefill, t.Decode = t.Prefill.normal(), t.Decode.normal()
	if t.Decode.GPUs == 0 {
		t.Decode = Role{}
	}
	return t
}

func (r Role) normal() Role {
	for _, size := range []*int{&r.PP, &r.EP, &r.DCP, &r.PCP, &r.Workers} {
		*size = cmp.Or(*size, 1)
	}
	return r
}

func (t Topology) validate() error {
	switch {
	case t.Prefill.GPUs <= 0 || t.Decode.GPUs < 0:
		return errors.New("the GPU count must be 1 or more")
	case t.Decode.GPUs > 0 && (t.Prefill.Hardware == "") != (t.Decode.Hardware == ""):
		return errors.New("hardware must be named for both roles or for neither")
	}
	for _, r := range []Role{t.Prefill, t.Decode} {
		if min(r.TP, r.PP, r.EP, r.DCP, r.PCP, r.Workers) < 0 {
			return errors.New("a parallel size or worker count is negative")
		}
	}
	return nil
}
