package kubernetes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/version"
)

// Labels of every object, and of pods.
const (
	managerLabel = "app.kubernetes.io/managed-by"
	jobLabel     = "infersweep/job"
	roleLabel    = "infersweep/role" // leader or node
	podLabel     = "infersweep/pod"  // leader, or a number from 0
	gpuLabel     = "infersweep/gpus" // true or false
	leader, node = "leader", "node"
)

const (
	hostnameLabel = "kubernetes.io/hostname"
	archLabel     = "kubernetes.io/arch"
	// cliqueLabel is equal on the nodes of one NVLink domain.
	cliqueLabel = "nvidia.com/gpu.clique"
	// margin lets infersweep's own timeouts, which say more, come before the cluster's.
	margin = 2 * time.Minute
)

// Render returns the job's objects as YAML. The Secret is left empty.
func (j *Job) Render() string {
	var out strings.Builder
	for _, o := range j.objects("") {
		writeYAML(&out, o)
	}
	return out.String()
}

// SamePods reports whether another job of the same name could run in this one's pods.
func (j *Job) SamePods(other *Job) bool {
	return bytes.Equal(raw(j.objects("")), raw(other.objects("")))
}

// objects lists the leader's Job, and then all that it owns.
func (j *Job) objects(key string) []object {
	secret := object{APIVersion: "v1", Kind: "Secret", Metadata: j.metadata(j.Name), Immutable: true, StringData: map[string]string{"key": key}}
	service := serviceSpec{ClusterIP: "None", PublishNotReady: true, Selector: map[string]string{jobLabel: j.Name}}
	objects := []object{j.leaderJob(), secret, {APIVersion: "v1", Kind: "Service", Metadata: j.metadata(j.Name), Spec: service}}
	if j.usesNVLink() {
		domain := domainSpec{Nodes: j.gpuPods()}
		domain.Channel.Template.Name = j.Name
		objects = append(objects, object{APIVersion: "resource.nvidia.com/v1beta1", Kind: "ComputeDomain", Metadata: j.metadata(j.Name), Spec: domain})
	}
	for pod := range j.Deployment.Nodes {
		objects = append(objects, j.nodeJob(pod))
	}
	return objects
}

func plain(env catalog.Env) map[string]string {
	values := map[string]string{}
	for _, item := range env {
		values[item.Key] = string(item.Value)
	}
	return values
}

func (j *Job) metadata(name string) metadata {
	m := metadata{Name: name, Namespace: j.record().Namespace, Labels: plain(j.record().Labels), Annotations: map[string]string{"infersweep/title": j.Title}}
	m.Labels[managerLabel], m.Labels[jobLabel] = "infersweep", j.Name
	return m
}

func (j *Job) leaderJob() object {
	pod := j.podSpec(leader)
	pod.Affinity.With = among(map[string]string{jobLabel: j.Name, podLabel: "0"}, hostnameLabel)
	c := j.container(leader, j.record().Image, "lead")
	asked := map[string]string{"cpu": "2", "memory": "2Gi"}
	maps.Copy(asked, plain(j.record().Client))
	c.Resources = ask(asked)
	c.Mounts = j.mounts(&pod, deploy.Aggregated)
	pod.Containers = []containerSpec{c}
	o, spec := j.job(leader, leader, pod, j.KeepResults())
	spec.TTL = new(0) // nothing is left to fetch from a leader that has ended
	return o
}

func (j *Job) nodeJob(index int) object {
	pod, boxes := j.podSpec(strconv.Itoa(index)), j.boxes(index)
	for i, b := range boxes {
		c := j.container("agent-"+strconv.Itoa(i), b.image, "serve", strconv.Itoa(j.port(i)))
		c.Ports = []port{{j.port(i)}}
		c.Env = json.RawMessage(`[{"name":"` + AddressVariable + `","valueFrom":{"fieldRef":{"fieldPath":"status.podIP"}}}]`)
		role := deploy.Aggregated
		if !slices.ContainsFunc(b.processes, func(p deploy.Process) bool { return !slices.Contains(selfContained, p.Role) }) {
			role, c.EnvFrom = deploy.Nginx, nil
		}
		if slices.ContainsFunc(b.processes, func(p deploy.Process) bool { return p.Setup.Dynamo != nil || p.Setup.Script != "" }) {
			c.Security.User = new(0) // it installs software
		}
		if c.Mounts = j.mounts(&pod, role); b.gpus > 0 {
			j.equip(&pod, &c, b.gpus)
		}
		pod.Containers = append(pod.Containers, c)
	}
	// A deployment's nodes are machines. Two of them on one would skip the network.
	pod.Affinity.Apart = among(map[string]string{jobLabel: j.Name, roleLabel: node}, hostnameLabel)
	if len(pod.Claims) > 0 {
		pod.Affinity.With = among(map[string]string{jobLabel: j.Name, gpuLabel: "true"}, cliqueLabel)
	}
	o, spec := j.job(strconv.Itoa(index), node, pod, 0)
	spec.Template.Metadata.Labels[gpuLabel] = strconv.FormatBool(boxes[0].gpus > 0)
	return o
}

// selfContained are the roles that need no model, setup script or secret.
var selfContained = []deploy.Role{deploy.Etcd, deploy.NATS, deploy.Nginx}

// equip gives a container its GPUs, and what workers need beside them.
func (j *Job) equip(pod *podSpec, c *containerSpec, gpus int) {
	asked, settings := plain(j.record().Resources), j.Options.Container
	maps.Copy(asked, j.FabricResources)
	if name := j.gpuResource(); name != "" {
		asked[name] = strconv.Itoa(gpus)
	}
	c.Resources, c.Security.Privileged = ask(asked), settings.Privileged
	// A pod cannot raise its limit of locked memory, but this lifts it.
	if j.Options.Fabric.RDMA || len(j.FabricResources) > 0 || settings.LockedMemory > 0 {
		c.Security.Capabilities.Add = []string{"IPC_LOCK"}
	}
	if j.usesNVLink() {
		pod.Claims, c.Resources.Claims = []claim{{"nvlink", j.Name}}, []named{{"nvlink"}}
	}
	// The usual 64 MB of shared memory is too little for any engine.
	shm := map[string]string{"medium": "Memory"}
	if settings.SharedMemory > 0 {
		shm["sizeLimit"] = strconv.FormatInt(settings.SharedMemory, 10)
	}
	pod.Volumes = append(pod.Volumes, newVolume("shm", "emptyDir", shm))
	c.Mounts = append(c.Mounts, volumeMount{Name: "shm", Path: "/dev/shm"})
}

// ask requests processors and memory, since a limit on them would throttle or
// kill what is being measured. All else is only to be had as a limit.
func ask(amounts map[string]string) resources {
	r := resources{Requests: map[string]string{}, Limits: map[string]string{}}
	for name, amount := range amounts {
		if name == "cpu" || name == "memory" || name == "ephemeral-storage" {
			r.Requests[name] = amount
		} else {
			r.Limits[name] = amount
		}
	}
	return r
}

// job wraps a pod that is never replaced, and that the cluster ends if it outstays all its timeouts.
func (j *Job) job(id, role string, pod podSpec, linger time.Duration) (object, *jobSpec) {
	spec := &jobSpec{Deadline: int((2*j.startTimeout() + j.TimeLimit + linger + margin).Seconds())}
	m := j.metadata(pod.Hostname)
	m.Labels[podLabel], m.Labels[roleLabel] = id, role
	spec.Template.Spec = pod
	spec.Template.Metadata = metadata{Labels: m.Labels, Annotations: map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}
	maps.Copy(spec.Template.Metadata.Annotations, plain(j.record().Annotations))
	return object{APIVersion: "batch/v1", Kind: "Job", Metadata: m, Spec: spec}, spec
}

func (j *Job) podSpec(id string) podSpec {
	r := j.record()
	pod := podSpec{
		RestartPolicy: "Never", Hostname: j.Name + "-" + id, Subdomain: j.Name, NodeSelector: j.nodeSelector(),
		ServiceAccount: r.ServiceAccount, PriorityClass: r.PriorityClass, RuntimeClass: r.RuntimeClass,
		Volumes: []volume{newVolume("work", "emptyDir", map[string]string{}), newVolume("key", "secret", map[string]string{"secretName": j.Name})},
		Init: []containerSpec{{
			Name: "install", Image: r.Image, Command: []string{"infersweep", "agent", "install", version.String()},
			Mounts: []volumeMount{{Name: "work", Path: Work}}, LastWords: "FallbackToLogsOnError",
		}},
	}
	if len(j.Avoid) > 0 {
		pod.Affinity.Nodes = avoiding(j.Avoid)
	}
	if r.HostNetwork {
		pod.HostNetwork, pod.DNSPolicy = true, "ClusterFirstWithHostNet"
	}
	if !r.SecurityContext.IsNull() {
		pod.SecurityContext = raw(r.SecurityContext.Value())
	}
	for _, name := range r.PullSecrets {
		pod.PullSecrets = append(pod.PullSecrets, named{name})
	}
	// GPU nodes often have this taint, and pods without GPUs must run there too.
	if name := j.gpuResource(); name != "" {
		pod.Tolerations = append(pod.Tolerations, raw(map[string]string{"key": name, "operator": "Exists", "effect": "NoSchedule"}))
	}
	for _, toleration := range r.Tolerations {
		pod.Tolerations = append(pod.Tolerations, raw(toleration.Value()))
	}
	return pod
}

func (j *Job) nodeSelector() map[string]string {
	selector := plain(j.record().NodeSelector)
	if arch, stated := goArch[j.Cluster.Arch]; stated {
		selector[archLabel] = arch
	}
	return selector
}

// goArch gives Kubernetes' name for each architecture of a record.
var goArch = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

func (j *Job) container(name, image string, words ...string) containerSpec {
	patience := fmt.Sprint("--patience=", j.startTimeout()+j.partialTimeout()+agentMargin)
	c := containerSpec{Name: name, Image: image, Command: slices.Concat([]string{Self, "agent"}, words, []string{patience}), LastWords: "FallbackToLogsOnError"}
	for _, secret := range j.record().EnvSecrets {
		c.EnvFrom = append(c.EnvFrom, envSource{named{secret}})
	}
	return c
}

// agentMargin is for handing over the job, after the last container has started.
const agentMargin = 10 * time.Second
