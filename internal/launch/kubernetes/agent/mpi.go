package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"infersweep/internal/launch/step"
)

// An MPI step is the image's own Open MPI. Where mpirun would log in to
// another node with ssh, it calls Login, which asks that pod's agent. Each rank
// begins as Rank, so mpirun never reads the program's words or variables.

// worldVariable holds a world as JSON, in mpirun and all below it.
const worldVariable = "INFERSWEEP_MPI_WORLD"

type world struct {
	KeyFile string            `json:"key_file"`
	Agents  map[string]string `json:"agents"` // host to address
	Program step.Spec         `json:"program"`
}

// mpirun returns what starts copies of a program, spread evenly over the
// agents at addresses, when it runs beside the first of them.
func mpirun(self, keyFile string, addresses []string, copies int, program step.Spec) (step.Spec, error) {
	w := world{KeyFile: keyFile, Agents: map[string]string{}, Program: program}
	var slots []string
	for _, address := range addresses {
		host, _, err := net.SplitHostPort(address)
		if err != nil {
			return step.Spec{}, err
		}
		w.Agents[host] = address
		slots = append(slots, fmt.Sprintf("%s:%d", host, (copies+len(addresses)-1)/len(addresses)))
	}
	described, err := json.Marshal(w)
	login := self + " agent login"
	return step.Spec{
		Argv: []string{
			"mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "--map-by", "slot",
			"--leave-session-attached", // or its helper on each node would detach, and be stopped as a leftover
			"--host", strings.Join(slots, ","), "-n", strconv.Itoa(copies), self, "agent", "rank",
		},
		Env: []string{
			worldVariable + "=" + string(described),
			// Open MPI 4, then 5.
			"OMPI_MCA_plm_rsh_agent=" + login, "OMPI_MCA_plm_rsh_no_tree_spawn=1",
			"PRTE_MCA_plm_ssh_agent=" + login, "PRTE_MCA_plm_ssh_no_tree_spawn=1",
		},
		Hide: program.Secrets(),
	}, err
}

func readWorld() (w world, err error) {
	if err := json.Unmarshal([]byte(os.Getenv(worldVariable)), &w); err != nil {
		return w, fmt.Errorf("not started by an MPI step: %w", err)
	}
	return w, nil
}

// Login runs shell text in the pod of another rank, as ssh would.
func Login(ctx context.Context, host string, words []string, output io.Writer) error {
	w, err := readWorld()
	if err != nil {
		return err
	}
	address, known := w.Agents[host]
	if !known {
		return fmt.Errorf("%s is not a host of this MPI step", host)
	}
	config, err := readKey(w.KeyFile)
	if err != nil {
		return err
	}
	c, err := dial(ctx, config, address, request{Run: &step.Spec{
		Argv: []string{"sh", "-c", strings.Join(words, " ")},
		Env:  []string{worldVariable + "=" + os.Getenv(worldVariable)},
	}})
	if err != nil {
		return err
	}
	defer c.conn.Close()
	defer context.AfterFunc(ctx, c.stop)()
	return c.outcome(output)
}

// Rank becomes the step's program, and returns only if it cannot.
func Rank() error {
	w, err := readWorld()
	if err != nil {
		return err
	}
	var errs []error
	for _, name := range append(w.Program.Unset, worldVariable) {
		errs = append(errs, os.Unsetenv(name))
	}
	for _, pair := range w.Program.Env {
		name, value, _ := strings.Cut(pair, "=")
		errs = append(errs, os.Setenv(name, value))
	}
	if w.Program.Dir != "" {
		errs = append(errs, os.Chdir(w.Program.Dir))
	}
	path, err := exec.LookPath(w.Program.Argv[0])
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	return syscall.Exec(path, w.Program.Argv, os.Environ())
}
