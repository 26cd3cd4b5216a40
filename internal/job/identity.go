package job

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"infersweep/internal/deploy"
	"infersweep/internal/recipe"
	"infersweep/internal/result"
	"infersweep/internal/version"
)

// identityVersion changes whenever equal points would hash differently.
const identityVersion = "p1"

// Seal fixes what the job's points have in common, once a site has admitted it.
// machine tells apart the computers and installed engines that share a cluster's name.
func (s *Spec) Seal(machine string) {
	basis := struct {
		Deployment, Hardware, Machine, Image, Weights, Simulator string
		Site                                                     any
	}{Hardware: s.Hardware, Machine: machine, Image: s.ImageDigest, Weights: s.ModelRevision}
	if d := s.Deployment; d != nil {
		env := maps.Clone(s.Launch.Env)
		maps.DeleteFunc(env, func(name, _ string) bool { return deploy.IsSecret(name) })
		basis.Deployment = d.Identity()
		basis.Site = []any{env, s.Launch.Interface, s.Launch.Fabric, s.Launch.Container, s.Launch.SrunArgs, cmp.Or(s.ModelRevision, s.Launch.Model)}
		if d.Engine == recipe.Sim {
			basis.Machine, basis.Simulator = "", version.String()
		}
	}
	s.Basis = digest(basis)
}

// Identity is equal for two points exactly when one's measurement answers for the other.
func (s *Spec) Identity(p Point) string {
	l, load := p.Labels, p.Load
	if load.FreshSeed {
		load.Seed = 0
	}
	parts := []any{s.For(p).Basis, l.Cluster, l.ISL, l.OSL, l.Conc, l.Repeat, load, p.CommandEnv}
	if s.Deployment == nil {
		parts = append(parts, l.Model, l.Framework, l.Precision, l.Topology) // all that is known of the server
	}
	return identityVersion + "-" + digest(parts)
}

// Pinned reports whether the point's software and weights cannot change while its identity stays.
func (s *Spec) Pinned(p Point) bool {
	s = s.For(p)
	return s.Deployment != nil && (s.Deployment.Engine == recipe.Sim || s.ImageDigest != "" && s.ModelRevision != "")
}

// Failed is the result of a point that could not be measured.
func (s *Spec) Failed(p Point, cause error) result.Result {
	r := result.NewFailed(p.Labels, cause.Error())
	r.Blame = Blame(cause)
	s.trace(&r, p)
	return r
}

// trace records what a result was measured on.
func (s *Spec) trace(r *result.Result, p Point) {
	r.Lineup, r.Point, r.Added = p.Lineup, s.Identity(p), p.Why != ""
	if s = s.For(p); s.Deployment != nil {
		r.Deployment = s.Deployment.Identity()
		r.Container, r.ImageDigest, r.ModelRevision = string(s.Launch.Container.Runtime), s.ImageDigest, s.ModelRevision
		r.DPLaunchMode, r.ForcedAcceptance = s.Deployment.DPLaunchMode, s.Deployment.AcceptanceLength
	} else if len(p.Lineup) > 0 {
		r.Deployment = p.Lineup[0] // a server that was already up is its own lineup
	}
}

func digest(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // plain data always encodes
	return fmt.Sprintf("%x", hash.Sum(nil)[:16])
}
