package kubernetes

import (
	"fmt"
	"hash/crc32"
	"maps"
	"path"
	"slices"
	"strings"

	"infersweep/internal/deploy"
	"infersweep/internal/launch"
)

// mounts returns what a container for that role sees, and adds the volumes behind it to its pod.
func (j *Job) mounts(pod *podSpec, role deploy.Role) []volumeMount {
	whole := []volumeMount{{Name: "work", Path: Work}, {Name: "key", Path: keyDir, ReadOnly: true}, {Name: "work", Path: j.Dir, SubPath: "job"}}
	for _, name := range slices.Sorted(maps.Keys(j.Volumes)) {
		if role != deploy.Nginx {
			whole = append(whole, volumeMount{Name: j.addVolume(pod, name, j.Volumes[name].Path), Path: path.Clean(j.Volumes[name].Path)})
		}
	}
	mounts := append(slices.Clone(whole), volumeMount{Name: "work", Path: Logs, SubPath: "logs"})
	for _, m := range j.Options.AllMounts(j.Deployment, role, launch.Folders{}) {
		mount := volumeMount{Path: m.Target, ReadOnly: m.ReadOnly}
		holder := ""
		for _, w := range whole {
			if rest, inside := strings.CutPrefix(path.Clean(m.Source)+"/", w.Path+"/"); inside && len(w.Path) > len(holder) {
				holder, mount.Name, mount.SubPath = w.Path, w.Name, path.Join(w.SubPath, rest)
			}
		}
		if holder == "" {
			mount.Name = j.addVolume(pod, "", m.Source)
		}
		if holder == "" || m.Source != m.Target {
			mounts = append(mounts, mount)
		}
	}
	// The API refuses two mounts at one path.
	slices.SortStableFunc(mounts, func(a, b volumeMount) int { return strings.Compare(a.Path, b.Path) })
	return slices.CompactFunc(mounts, func(a, b volumeMount) bool { return a.Path == b.Path })
}

// addVolume gives a pod the cluster's volume of that name, if the record has a
// source for it, and else the host's folder. It returns the pod's name for it.
func (j *Job) addVolume(pod *podSpec, name, dir string) string {
	id := fmt.Sprintf("volume-%08x", crc32.ChecksumIEEE([]byte(dir)))
	v := newVolume(id, "hostPath", map[string]string{"path": dir})
	if source, found := j.record().Volumes.Get(name); found && !source.IsNull() {
		v = volume{}
		for _, pair := range source.Pairs {
			v[pair.Key] = raw(pair.Value.Value())
		}
		v["name"] = raw(id)
	}
	if !slices.ContainsFunc(pod.Volumes, func(other volume) bool { return string(other["name"]) == string(v["name"]) }) {
		pod.Volumes = append(pod.Volumes, v)
	}
	return id
}
