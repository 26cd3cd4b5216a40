package catalog

import "infersweep/internal/yamldoc"

// Kubernetes is how to ask a Kubernetes cluster for pods. A *yamldoc.Node holds
// something in Kubernetes' own form, which the API server checks.
type Kubernetes struct {
	yamldoc.Source
	Context   string `yaml:"context"`   // empty: kubectl's current one
	Namespace string `yaml:"namespace"` // empty: the context's

	Image       string   `yaml:"image,required,nonempty"` // has infersweep on its PATH
	EtcdImage   string   `yaml:"etcd-image"`
	NATSImage   string   `yaml:"nats-image"`
	PullSecrets []string `yaml:"pull-secrets"`
	EnvSecrets  []string `yaml:"env-secrets"` // Secrets whose keys become variables

	// Volumes gives the source of some of the cluster's volumes. The others are folders of the host.
	Volumes yamldoc.Ordered[*yamldoc.Node] `yaml:"volumes"`

	NodeSelector Env             `yaml:"node-selector"`
	Tolerations  []*yamldoc.Node `yaml:"tolerations"`
	Resources    Env             `yaml:"resources"`        // of each container with GPUs, beside those
	Client       Env             `yaml:"client-resources"` // of the leader, which sends the load
	Exclusive    bool            `yaml:"exclusive"`        // take all of a node's GPUs
	Autoscaled   bool            `yaml:"autoscaled"`       // nodes appear when pods need them
	HostNetwork  bool            `yaml:"host-network"`

	ServiceAccount  string        `yaml:"service-account"`
	PriorityClass   string        `yaml:"priority-class"`
	RuntimeClass    string        `yaml:"runtime-class"`
	SecurityContext *yamldoc.Node `yaml:"security-context"` // of each pod
	Labels          Env           `yaml:"labels"`
	Annotations     Env           `yaml:"annotations"`

	// Seconds; 0: the usual.
	StartTimeoutS   int `yaml:"start-timeout-s,min=1"`
	PartialTimeoutS int `yaml:"partial-timeout-s,min=1"`
	TimeLimitS      int `yaml:"time-limit-s,min=1"`
	KeepResultsS    int `yaml:"keep-results-s,min=1"`
}
