// Package kubernetes runs a job on a Kubernetes cluster, through kubectl alone.
//
// Each of a deployment's nodes is a Job with one pod, whose containers run
// agents. One more Job holds the leader, which starts processes through them
// and sends the load. It has no GPU, so it can keep its results for as long as
// the user needs, and it owns all else, so the cluster tidies up after it.
// No word or variable of a recipe is in any of these objects.
package kubernetes

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/launch"
	"infersweep/internal/recipe"
)

// Paths in every pod. Work is a volume of the pod's own.
const (
	Work    = "/infersweep"
	Self    = Work + "/infersweep"
	Root    = Work + "/tree"
	Configs = Work + "/configs"
	Wheels  = Work + "/wheels"
	Logs    = "/logs"
	KeyFile = keyDir + "/key"
	keyDir  = "/infersweep-key"
)

// AddressVariable holds a pod's own IP address.
const AddressVariable = "INFERSWEEP_POD_IP"

// The images of etcd and NATS, which engines' images do not hold.
const (
	etcdImage = "registry.k8s.io/etcd:3.5.21-0"
	natsImage = "nats:2.10.28-alpine"
)

// Job is one deployment on one cluster.
type Job struct {
	Name       string             `json:"-"` // of its objects, from NewName
	Title      string             `json:"-"` // for people
	Dir        string             `json:"-"` // the folder of its logs and results, here and in its pods
	Avoid      []string           `json:"-"` // machines on which earlier tries failed
	Deployment *deploy.Deployment `json:"-"`
	Options    launch.Options     `json:"-"`

	TimeLimit       time.Duration             `json:"time_limit_ns"` // from the start of its first process
	Cluster         *catalog.Cluster          `json:"cluster"`
	Volumes         map[string]catalog.Volume `json:"volumes"`
	FabricResources map[string]string         `json:"fabric_resources"`
}

// NewName returns a name that no other job has.
func NewName() string { return "infersweep-" + strings.ToLower(rand.Text()[:10]) }

func seconds(n int, usual time.Duration) time.Duration {
	return cmp.Or(time.Duration(n)*time.Second, usual)
}

func (j *Job) record() *catalog.Kubernetes { return j.Cluster.Kubernetes }

// startTimeout bounds the wait for nodes, and then again that for every container to run.
func (j *Job) startTimeout() time.Duration { return seconds(j.record().StartTimeoutS, time.Hour) }

// partialTimeout is how long pods may hold GPUs while another finds no node or image.
func (j *Job) partialTimeout() time.Duration {
	return seconds(j.record().PartialTimeoutS, 5*time.Minute)
}

// KeepResults is how long a leader waits for its results to be fetched.
func (j *Job) KeepResults() time.Duration { return seconds(j.record().KeepResultsS, 72*time.Hour) }

// box is a container: one image, and the processes of one node that run in it.
type box struct {
	image     string
	gpus      int
	processes []deploy.Process
}

// boxes lists the containers of one of the job's pods, the one with GPUs first.
func (j *Job) boxes(pod int) (boxes []box) {
	own := launch.Place(j.Deployment, pod)
	for _, p := range j.Deployment.Processes {
		if !slices.Contains(p.Nodes, own) {
			continue
		}
		image := j.image(p)
		i := slices.IndexFunc(boxes, func(b box) bool { return b.image == image })
		if i < 0 {
			i, boxes = len(boxes), append(boxes, box{image: image})
		}
		if boxes[i].processes = append(boxes[i].processes, p); len(p.GPUs) > 0 {
			boxes[i].gpus = max(boxes[i].gpus, slices.Max(p.GPUs)+1)
		}
	}
	if len(boxes) == 0 {
		return []box{{image: j.record().Image}}
	}
	slices.SortStableFunc(boxes, func(a, b box) int { return b.gpus - a.gpus })
	if boxes[0].gpus > 0 && j.record().Exclusive {
		boxes[0].gpus = max(boxes[0].gpus, j.Cluster.GPUsPerNode)
	}
	return boxes
}

func (j *Job) image(p deploy.Process) string {
	switch r := j.record(); {
	case p.Role == deploy.Etcd:
		return cmp.Or(p.Image, r.EtcdImage, etcdImage)
	case p.Role == deploy.NATS:
		return cmp.Or(p.Image, r.NATSImage, natsImage)
	case j.Deployment.Engine == recipe.Sim && slices.Contains([]string{recipe.Sim, "none"}, j.Options.Images[p.Image].Name):
		return r.Image
	}
	// Enroot, and so some entries, put a # after the registry.
	return recipe.SlashedImage(j.Options.Images[p.Image].Name)
}

// port is that of a pod's i-th agent. It differs between jobs, which may share a host's network.
func (j *Job) port(i int) int { return 9000 + int(crc32.ChecksumIEEE([]byte(j.Name))%900) + i }

// gpuResource is what the vendor's device plug-in calls a GPU; empty for a cluster without any.
func (j *Job) gpuResource() string {
	return vendors[j.Options.Container.Vendor].resource
}

// gpuPods counts the pods that have workers.
func (j *Job) gpuPods() (n int) {
	for pod := range j.Deployment.Nodes {
		if j.boxes(pod)[0].gpus > 0 {
			n++
		}
	}
	return n
}

func (j *Job) usesNVLink() bool { return j.Options.Fabric.NVLink && j.gpuPods() > 1 }

// Check says why pods could not run the job, as far as that is known without the cluster.
func (j *Job) Check() error {
	switch d, o := j.Deployment, j.Options; {
	case d.Script != nil:
		return fmt.Errorf("its bash script %s needs a copy of the whole checkout, which pods do not get; give the point an srt-recipe, or run it on Slurm or with Docker", d.Script.Path)
	case d.Model.Source == deploy.FromPath && strings.HasPrefix(o.Weights(d), Root+"/"):
		return fmt.Errorf("its model %s is a path in the catalog, which pods do not see; put it on one of the cluster's volumes and name that path", d.Model.Ref)
	case o.HostSetup != nil:
		return errors.New("the cluster's host-setup script cannot run from a pod; remove it from the record")
	}
	for pod := range j.Deployment.Nodes {
		for i, b := range j.boxes(pod) {
			if strings.HasPrefix(b.image, "/") {
				return fmt.Errorf("its image %s is a file, and Kubernetes needs a registry's name for it", b.image)
			}
			if i > 0 && b.gpus > 0 {
				return fmt.Errorf("its workers of the images %s and %s share a node, and two containers cannot share a pod's GPUs", j.boxes(pod)[0].image, b.image)
			}
		}
	}
	return nil
}
