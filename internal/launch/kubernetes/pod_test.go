package kubernetes

import (
	"encoding/json"
	"strings"
	"testing"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/launch/container"
)

func TestAPodsStatusGivesItsCause(t *testing.T) {
	waiting := func(reason, message string) string {
		return `"phase":"Pending","containerStatuses":[{"image":"i","state":{"waiting":{"reason":"` + reason + `","message":"` + message + `"}}}]`
	}
	for _, c := range []struct {
		status, end, obstacle string
		lasting               bool
	}{
		{status: `"phase":"Failed","reason":"Evicted","message":"The node was low on resource: memory."`, end: "failed (Evicted: The node was low on resource: memory.)"},
		{status: `"phase":"Running","conditions":[{"type":"DisruptionTarget","status":"True","reason":"PreemptionByScheduler"}]`, end: "evicted (PreemptionByScheduler)"},
		{status: `"phase":"Running","containerStatuses":[{"name":"a","state":{"terminated":{"exitCode":137,"reason":"OOMKilled"}}}]`, end: "its container a ended with status 137 (OOMKilled)"},
		{status: `"phase":"Succeeded","containerStatuses":[{"state":{"terminated":{"exitCode":0}}}]`},
		{status: waiting("ContainerCreating", "")},
		{status: waiting("ErrImagePull", "i/o timeout"), obstacle: "cannot start i on n (ErrImagePull: i/o timeout)"},
		{status: waiting("ImagePullBackOff", "401 Unauthorized"), obstacle: "cannot start i on n (ImagePullBackOff: 401 Unauthorized)", lasting: true},
	} {
		var p pod
		if err := json.Unmarshal([]byte(`{"spec":{"nodeName":"n"},"status":{`+c.status+`}}`), &p); err != nil {
			t.Fatal(err)
		}
		if obstacle, lasting := p.obstacle(); p.end() != c.end || obstacle != c.obstacle || lasting != c.lasting {
			t.Errorf("%s: end %q, obstacle %q, lasting %t", c.status, p.end(), obstacle, lasting)
		}
	}
}

func TestWhatPodsCannotDoIsRefusedAndStillRenders(t *testing.T) {
	worker := func(image string, gpu int) deploy.Process {
		return deploy.Process{Image: image, Nodes: []int{0}, GPUs: []int{gpu}}
	}
	for want, d := range map[string]deploy.Deployment{
		"its bash script a.sh":      {Script: &deploy.Script{Path: "a.sh"}},
		"is a path in the catalog":  {Model: deploy.Model{Source: deploy.FromPath, Ref: "./m"}},
		"cannot share a pod's GPUs": {Processes: []deploy.Process{worker("", 0), worker("other", 1)}},
		"/images/a.sqsh is a file":  {Processes: []deploy.Process{worker("file", 0)}},
	} {
		d.Nodes = 1
		j := Job{Name: "j", Dir: "/job", Deployment: &d, Cluster: &catalog.Cluster{Kubernetes: &catalog.Kubernetes{}}, Options: launch.Options{
			Root: Root, Images: map[string]container.Image{"": {Name: "a"}, "other": {Name: "b"}, "file": {Name: "/images/a.sqsh"}},
		}}
		if err := j.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
		if text := j.Render(); strings.Count(text, "kind: Job") != 2 {
			t.Errorf("%s renders as:\n%s", want, text)
		}
	}
}
