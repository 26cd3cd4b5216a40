package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"infersweep/internal/launch/kubernetes/agent"
)

// callTimeout bounds one call of kubectl that waits for nothing.
const callTimeout = 2 * time.Minute

// Kubectl reaches one namespace of one cluster. What is empty is kubectl's own choice.
type Kubectl struct{ Context, Namespace string }

func (j *Job) kubectl() Kubectl { return Kubectl{j.record().Context, j.record().Namespace} }

func (k Kubectl) command(ctx context.Context, args ...string) *exec.Cmd {
	if k.Context != "" {
		args = append([]string{"--context=" + k.Context}, args...)
	}
	if k.Namespace != "" {
		args = append([]string{"--namespace=" + k.Namespace}, args...)
	}
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	// Out of the terminal's reach, since Ctrl-C is when cleaning up starts.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	return cmd
}

// run returns kubectl's output, or its own words as the error.
func (k Kubectl) run(ctx context.Context, input []byte, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	cmd := k.command(ctx, args...)
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaint
	out, err := cmd.Output()
	if err != nil {
		return out, failure(args[0], complaint.String(), cmp.Or(ctx.Err(), err))
	}
	return out, nil
}

// failure keeps kubectl's last line. The lines before it repeat it, for each try or each object.
func failure(verb, complaint string, err error) error {
	complaint = strings.TrimSpace(complaint)
	if strings.Contains(complaint, "\n* ") { // a list of an object's faults
		return fmt.Errorf("kubectl %s: %s", verb, complaint)
	}
	if last := complaint[strings.LastIndexByte(complaint, '\n')+1:]; last != "" {
		return fmt.Errorf("kubectl %s: %s", verb, last)
	}
	return fmt.Errorf("kubectl %s: %w", verb, err)
}

// list decodes the objects that "kubectl get" finds.
func list[T any](ctx context.Context, k Kubectl, args ...string) ([]T, error) {
	out, err := k.run(ctx, nil, append([]string{"get", "--output=json"}, args...)...)
	if err != nil {
		return nil, err
	}
	var all struct{ Items []T }
	err = json.Unmarshal(out, &all)
	return all.Items, err
}

// Pin returns the context and namespace that kubectl would use now, so that a
// run stays on its cluster when the user switches to another.
func (k Kubectl) Pin(ctx context.Context) (Kubectl, error) {
	out, err := k.run(ctx, nil, "config", "view", "--minify", `--output=jsonpath={.current-context}{"\n"}{.contexts[0].context.namespace}`)
	if errors.Is(err, exec.ErrNotFound) || err != nil && k.Context != "" {
		return k, err
	}
	// Inside a pod there may be no configuration at all, and kubectl still finds the cluster.
	current, namespace, _ := strings.Cut(string(out), "\n")
	if k.Context = cmp.Or(k.Context, current); k.Context != "" {
		k.Namespace = cmp.Or(k.Namespace, namespace, "default")
	}
	return k, nil
}

// create goes through standard input, and not by apply, which would copy the key into an annotation.
func (j *Job) create(ctx context.Context, objects []object, args ...string) ([]byte, error) {
	var stream []byte
	for _, o := range objects {
		stream = append(stream, raw(o)...)
	}
	return j.kubectl().run(ctx, stream, append([]string{"create", "--filename=-", "--validate=strict"}, args...)...)
}

// DryRun has the API server judge the job's objects, and creates none.
func (j *Job) DryRun(ctx context.Context) error {
	_, err := j.create(ctx, j.objects(""), "--dry-run=server")
	return err
}

// MayExec makes sure that the user can reach a leader.
func (k Kubectl) MayExec(ctx context.Context) error {
	out, err := k.run(ctx, nil, "auth", "can-i", "create", "pods", "--subresource=exec")
	if bytes.HasPrefix(out, []byte("no")) {
		return fmt.Errorf("your account may not create pods/exec in the namespace %s, which is how a job and its results travel", k.Namespace)
	}
	return err
}

// Submit creates the job's objects. Whatever it returns, Remove should follow.
func (j *Job) Submit(ctx context.Context) error {
	// A call that is cut short may still create its objects, after Remove has looked.
	ctx = context.WithoutCancel(ctx)
	objects := j.objects(agent.NewKey())
	uid, err := j.create(ctx, objects[:1], "--output=jsonpath={.metadata.uid}")
	if err != nil {
		return err
	}
	for i := range objects[1:] {
		objects[i+1].Metadata.Owners = []owner{{objects[0].APIVersion, objects[0].Kind, objects[0].Metadata.Name, string(uid)}}
	}
	_, err = j.create(ctx, objects[1:])
	return err
}

// Remove deletes the job's objects, and waits until its pods are gone.
func (j *Job) Remove(ctx context.Context) error {
	args := []string{"delete", "--ignore-not-found", "--cascade=foreground", "--timeout=90s"}
	for _, o := range j.objects("") {
		args = append(args, strings.ToLower(o.Kind)+"/"+o.Metadata.Name)
	}
	if _, err := j.kubectl().run(context.WithoutCancel(ctx), nil, args...); err != nil {
		return fmt.Errorf("%w; see what is left with: kubectl get jobs,pods -l %s", err, j.selector())
	}
	return nil
}

func (j *Job) selector() string { return jobLabel + "=" + j.Name }
