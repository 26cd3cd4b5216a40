package kubernetes_test

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// namespaceVariable marks every process in a container, for the tests to find.
const namespaceVariable = "TEST_NAMESPACE"

// bundle is what enterContainer makes.
type bundle struct {
	Root, Hostname string
	Mounts         []mount
	Command        []string
}

type mount struct {
	Source, Target string
	ReadOnly       bool
}

// command starts a container. An image whose name holds that of one of four
// programs has that program, and no other image has it.
func (s *sandbox) command(c container) *exec.Cmd {
	b := bundle{Root: filepath.Join(s.dir, "root-"+c.Name), Hostname: s.Spec.Hostname, Command: c.Command}
	for _, dir := range []string{"/bin", "/dev", "/etc", "/lib", "/lib64", "/sys", "/usr", "/var/lib", "/var/log"} {
		if _, err := os.Stat(dir); err == nil {
			b.Mounts = append(b.Mounts, mount{Source: dir, Target: dir, ReadOnly: dir != "/dev"})
		}
	}
	// A pod knows its own name, and here no other.
	for name, text := range map[string]string{"hosts": "127.0.0.1 localhost\n" + s.address + " " + s.Spec.Hostname + "\n", "nsswitch.conf": "hosts: files\n"} {
		if source := filepath.Join(s.dir, c.Name+"-"+name); os.WriteFile(source, []byte(text), 0o644) == nil {
			b.Mounts = append(b.Mounts, mount{Source: source, Target: "/etc/" + name})
		}
	}
	for word, program := range map[string]string{"infersweep": state + "/infersweep", "etcd": "etcd", "nats": "nats-server", "nginx": "nginx"} {
		if path, err := exec.LookPath(program); err == nil && strings.Contains(c.Image, word) {
			b.Mounts = append(b.Mounts, mount{Source: path, Target: "/image/" + filepath.Base(program)})
		}
	}
	sources := map[string]string{}
	for _, v := range s.Spec.Volumes {
		if sources[v.Name] = filepath.Join(s.dir, v.Name); v.HostPath != nil {
			sources[v.Name] = v.HostPath.Path
		}
	}
	for _, m := range c.VolumeMounts {
		source := filepath.Join(sources[m.Name], m.SubPath)
		_ = os.MkdirAll(source, 0o777) // mounting it will fail
		b.Mounts = append(b.Mounts, mount{source, m.MountPath, m.ReadOnly})
	}
	slices.SortStableFunc(b.Mounts, func(a, b mount) int { return strings.Compare(a.Target, b.Target) })
	described, _ := json.Marshal(b)
	cmd := exec.Command("nsenter", "--net=/run/netns/"+s.network, state+"/container", string(described))
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS, Unshareflags: syscall.CLONE_NEWNS}
	cmd.Env = []string{"PATH=/image:/usr/bin:/bin", "HOME=/tmp", "TEST_IMAGE=" + c.Image, namespaceVariable + "=" + s.Metadata.Namespace}
	for _, variable := range c.Env {
		if variable.ValueFrom.FieldRef.FieldPath == "status.podIP" {
			cmd.Env = append(cmd.Env, variable.Name+"="+s.address)
		}
	}
	return cmd
}

// enterContainer becomes the container's command, and returns only an error.
func enterContainer() error {
	var b bundle
	if err := json.Unmarshal([]byte(os.Args[1]), &b); err != nil {
		return err
	}
	errs := []error{
		syscall.Sethostname([]byte(b.Hostname)), os.MkdirAll(b.Root+"/tmp", 0o777), os.MkdirAll(b.Root+"/proc", 0o777),
		syscall.Mount("proc", b.Root+"/proc", "proc", 0, ""),
	}
	for _, m := range b.Mounts {
		target := b.Root + m.Target
		if info, err := os.Stat(m.Source); err != nil || info.IsDir() {
			errs = append(errs, os.MkdirAll(target, 0o777))
		} else if _, err := os.Lstat(target); err != nil {
			errs = append(errs, os.MkdirAll(filepath.Dir(target), 0o777), os.WriteFile(target, nil, 0o666))
		}
		errs = append(errs, syscall.Mount(m.Source, target, "", syscall.MS_BIND, ""))
		if m.ReadOnly {
			errs = append(errs, syscall.Mount("", target, "", syscall.MS_BIND|syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
		}
	}
	errs = append(errs, syscall.Chroot(b.Root), os.Chdir("/"))
	path, err := exec.LookPath(b.Command[0])
	if err := errors.Join(append(errs, err)...); err != nil {
		return err
	}
	return syscall.Exec(path, b.Command, os.Environ())
}
