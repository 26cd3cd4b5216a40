package kubernetes

import (
	"encoding/json"
	"fmt"
	"strings"
)

// The types below are the fields of Kubernetes' API that a job sets.

// object is a Job, Service, Secret or ComputeDomain.
type object struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metadata          `json:"metadata"`
	Spec       any               `json:"spec,omitempty"`
	Immutable  bool              `json:"immutable,omitempty"`
	StringData map[string]string `json:"stringData,omitempty"`
}

type metadata struct {
	Name        string            `json:"name,omitempty"`
	Namespace   string            `json:"namespace,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	Owners      []owner           `json:"ownerReferences,omitempty"`
}

type owner struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	UID        string `json:"uid"`
}

type jobSpec struct {
	BackoffLimit int  `json:"backoffLimit"`
	Deadline     int  `json:"activeDeadlineSeconds"`
	TTL          *int `json:"ttlSecondsAfterFinished,omitempty"`
	Template     struct {
		Metadata metadata `json:"metadata"`
		Spec     podSpec  `json:"spec"`
	} `json:"template"`
}

type serviceSpec struct {
	ClusterIP       string            `json:"clusterIP"`
	PublishNotReady bool              `json:"publishNotReadyAddresses"`
	Selector        map[string]string `json:"selector"`
}

// domainSpec is that of NVIDIA's ComputeDomain, which joins pods by NVLink.
type domainSpec struct {
	Nodes   int `json:"numNodes"`
	Channel struct {
		Template named `json:"resourceClaimTemplate"`
	} `json:"channel"`
}

type named struct {
	Name string `json:"name"`
}

type podSpec struct {
	RestartPolicy   string            `json:"restartPolicy"`
	Hostname        string            `json:"hostname"`
	Subdomain       string            `json:"subdomain"`
	HostNetwork     bool              `json:"hostNetwork,omitempty"`
	DNSPolicy       string            `json:"dnsPolicy,omitempty"`
	ServiceLinks    bool              `json:"enableServiceLinks"`
	MountToken      bool              `json:"automountServiceAccountToken"`
	ServiceAccount  string            `json:"serviceAccountName,omitempty"`
	PriorityClass   string            `json:"priorityClassName,omitempty"`
	RuntimeClass    string            `json:"runtimeClassName,omitempty"`
	SecurityContext json.RawMessage   `json:"securityContext,omitempty"`
	PullSecrets     []named           `json:"imagePullSecrets,omitempty"`
	NodeSelector    map[string]string `json:"nodeSelector,omitempty"`
	Tolerations     []json.RawMessage `json:"tolerations,omitempty"`
	Affinity        struct {
		Nodes json.RawMessage `json:"nodeAffinity,omitempty"`
		With  affinity        `json:"podAffinity,omitzero"`
		Apart affinity        `json:"podAntiAffinity,omitzero"`
	} `json:"affinity"`
	Claims     []claim         `json:"resourceClaims,omitempty"`
	Init       []containerSpec `json:"initContainers"`
	Containers []containerSpec `json:"containers"`
	Volumes    []volume        `json:"volumes"`
}

type affinity struct {
	Required []affinityTerm `json:"requiredDuringSchedulingIgnoredDuringExecution"`
}

type affinityTerm struct {
	Selector struct {
		Labels map[string]string `json:"matchLabels"`
	} `json:"labelSelector"`
	Topology string `json:"topologyKey"`
}

// among is the rule for the pods with these labels, where nodes are alike if their label topology is.
func among(labels map[string]string, topology string) affinity {
	term := affinityTerm{Topology: topology}
	term.Selector.Labels = labels
	return affinity{[]affinityTerm{term}}
}

// avoiding prefers any nodes to those named, which stay open in case there are no others.
func avoiding(nodes []string) json.RawMessage {
	var terms []string
	for _, name := range nodes {
		terms = append(terms, fmt.Sprintf(`{"key":"metadata.name","operator":"NotIn","values":[%s]}`, raw(name)))
	}
	return fmt.Appendf(nil, `{"preferredDuringSchedulingIgnoredDuringExecution":[{"weight":100,"preference":{"matchFields":[%s]}}]}`, strings.Join(terms, ","))
}

type claim struct {
	Name     string `json:"name"`
	Template string `json:"resourceClaimTemplateName"`
}

type containerSpec struct {
	Name      string          `json:"name"`
	Image     string          `json:"image"`
	Command   []string        `json:"command"`
	Env       json.RawMessage `json:"env,omitempty"`
	EnvFrom   []envSource     `json:"envFrom,omitempty"`
	Ports     []port          `json:"ports,omitempty"`
	Resources resources       `json:"resources,omitzero"`
	Security  struct {
		Privileged   bool `json:"privileged,omitempty"`
		User         *int `json:"runAsUser,omitempty"`
		Capabilities struct {
			Add []string `json:"add"`
		} `json:"capabilities,omitzero"`
	} `json:"securityContext,omitzero"`
	Mounts    []volumeMount `json:"volumeMounts"`
	LastWords string        `json:"terminationMessagePolicy"`
}

type envSource struct {
	Secret named `json:"secretRef"`
}

type port struct {
	Number int `json:"containerPort"`
}

type resources struct {
	Requests map[string]string `json:"requests,omitempty"`
	Limits   map[string]string `json:"limits,omitempty"`
	Claims   []named           `json:"claims,omitempty"`
}

type volumeMount struct {
	Name     string `json:"name"`
	Path     string `json:"mountPath"`
	SubPath  string `json:"subPath,omitempty"`
	ReadOnly bool   `json:"readOnly,omitempty"`
}

// volume has the key "name", and one that says what kind it is.
type volume map[string]json.RawMessage

func newVolume(name, kind string, settings map[string]string) volume {
	return volume{"name": raw(name), kind: raw(settings)}
}

// raw encodes plain data. What JSON cannot hold, a record's .inf, becomes null for the server to judge.
func raw(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}
