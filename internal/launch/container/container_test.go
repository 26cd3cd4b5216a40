package container

import (
	"strings"
	"testing"
)

func TestEachRuntimesWords(t *testing.T) {
	mounts := []Mount{{Source: "/m", Target: "/model", ReadOnly: true}}
	const oci = " run --rm --interactive --label=infersweep.server=s1 --network=host --pids-limit=-1 "
	for _, test := range []struct {
		settings Settings
		root     bool
		want     string
	}{
		{Settings{}, true, "/self step"},
		{Settings{Runtime: Kubernetes}, false, "/self step"},
		{Settings{Runtime: Docker, Vendor: NVIDIA}, false, "docker" + oci +
			"--ipc=host --ulimit=memlock=-1:-1 --gpus=all --mount=type=bind,source=/m,target=/model,readonly --entrypoint=/self r.example/a/b:1@sha256:d step"},
		{Settings{Runtime: Podman, Vendor: AMD, SharedMemory: 64, LockedMemory: 9, Privileged: true, Devices: []string{"/dev/x"}, Args: []string{"--more"}}, true, "podman" + oci +
			"--shm-size=64 --ulimit=memlock=9:9 --device=/dev/kfd --device=/dev/dri --group-add=keep-groups --security-opt=label=disable --device=/dev/x " +
			"--privileged --user=0 --mount=type=bind,source=/m,target=/model,readonly --more --entrypoint=/self r.example/a/b:1@sha256:d step"},
		{Settings{Runtime: Apptainer, Vendor: NVIDIA}, true,
			"apptainer exec --no-eval --writable-tmpfs --no-mount=cwd --pwd=/ --home=/h --nv --fakeroot --bind=/m:/model:ro docker://r.example/a/b@sha256:d /self step"},
		{Settings{Runtime: Pyxis, Vendor: AMD}, true, "--container-image=r.example#a/b:sha256:d --container-mounts=/dev/dri:/dev/dri,/dev/kfd:/dev/kfd,/m:/model:ro " +
			"--no-container-entrypoint --no-container-mount-home --container-writable --container-remap-root /self step"},
	} {
		c := Container{Settings: test.settings, Image: "r.example#a/b:1@sha256:d", Mounts: mounts, Root: test.root, Server: "s1", Home: "/h"}
		if got := strings.Join(append(c.SrunOptions(), c.Step("/self")...), " "); got != test.want {
			t.Errorf("%s:\n got %s\nwant %s", c.Runtime, got, test.want)
		}
		if c.Image = ""; c.SrunOptions() != nil || len(c.Step("/self")) != 2 {
			t.Errorf("%s wraps a task that has no image", c.Runtime)
		}
	}
}

func TestEnrootsSpellingOfAnImage(t *testing.T) {
	for image, want := range map[string]string{
		"nginx": "nginx:latest", "org/engine:v1.2": "org/engine:v1.2", "docker.io/org/engine:v1": "org/engine:v1",
		"r.example:5000/org/engine:v1": "r.example:5000#org/engine:v1", "/images/a.sqsh": "/images/a.sqsh",
	} {
		if got := enrootName(image); got != want {
			t.Errorf("%s became %s, want %s", image, got, want)
		}
	}
}

func TestAPathThatAnOptionCannotSpellIsRefused(t *testing.T) {
	check := func(r Runtime, path string) error { return r.CheckMounts([]Mount{{Source: path, Target: "/x"}}) }
	if check(Docker, "/a b") != nil || check(Pyxis, "/a b") == nil || check(Docker, "/a,readonly") == nil || check(Apptainer, "a") == nil {
		t.Error("a space is wrong for pyxis alone; a comma and a relative path for all")
	}
}
