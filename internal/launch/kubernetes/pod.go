package kubernetes

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// pod is what the cluster reports of one.
type pod struct {
	Metadata struct {
		Name              string
		Labels            map[string]string
		DeletionTimestamp string
	}
	Spec   struct{ NodeName string }
	Status struct {
		why
		Phase, PodIP string
		Conditions   []struct {
			why
			Type, Status string
		}
		InitContainerStatuses, ContainerStatuses []containerStatus
	}
}

type containerStatus struct {
	Name, Image string
	State       struct {
		Waiting    *why
		Running    *struct{}
		Terminated *struct {
			why
			ExitCode int
		}
	}
}

// why is the pair of words in which Kubernetes gives every cause.
type why struct{ Reason, Message string }

func (w why) String() string {
	return strings.Trim(w.Reason+": "+strings.TrimSpace(w.Message), ": ")
}

func (p pod) containers() []containerStatus {
	return slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses)
}

func (p pod) condition(kind, status string) string {
	for _, c := range p.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return c.String()
		}
	}
	return ""
}

func (p pod) running() bool {
	return p.Status.Phase == "Running" && p.Status.PodIP != "" &&
		!slices.ContainsFunc(p.Status.ContainerStatuses, func(c containerStatus) bool { return c.State.Running == nil })
}

// end says why the pod has ended or is about to. It is empty for one that has
// not, and for one whose agents all left because their leader let go.
func (p pod) end() string {
	if disruption := p.condition("DisruptionTarget", "True"); disruption != "" {
		return "evicted (" + disruption + ")"
	}
	if p.Status.Phase == "Failed" && p.Status.Reason != "" {
		return "failed (" + p.Status.String() + ")"
	}
	if p.Metadata.DeletionTimestamp != "" {
		return "deleted"
	}
	for _, c := range p.containers() {
		if t := c.State.Terminated; t != nil && t.ExitCode != 0 {
			return fmt.Sprintf("its container %s ended with status %d (%s)", c.Name, t.ExitCode, t)
		}
	}
	if p.Status.Phase == "Failed" {
		return "failed"
	}
	return ""
}

// lastingRefusal matches what registries and runtimes say when another try would not help.
var lastingRefusal = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(InvalidImageName|ErrImageNeverPull|CreateContainerConfigError)|not found|manifest unknown|unauthorized|denied|forbidden|no match for platform`)
})

// obstacle says what keeps a pod from starting, beyond the usual wait for images and volumes.
func (p pod) obstacle() (text string, lasting bool) {
	if p.Spec.NodeName == "" {
		return "has no node (" + cmp.Or(p.condition("PodScheduled", "False"), "the scheduler has not answered") + ")", false
	}
	for _, c := range p.containers() {
		if w := c.State.Waiting; w != nil && !slices.Contains([]string{"", "ContainerCreating", "PodInitializing"}, w.Reason) {
			return fmt.Sprintf("cannot start %s on %s (%s)", c.Image, p.Spec.NodeName, w), lastingRefusal().MatchString(w.String())
		}
	}
	return "", false
}
