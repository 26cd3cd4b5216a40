package cli

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/cluster"
	"infersweep/internal/launch/container"
	"infersweep/internal/prepare"
	"infersweep/internal/sweep"
)

// placeFlags say where a command's deployments run.
type placeFlags struct{ cluster, container string }

func newPlaceFlags(cmd *cobra.Command) *placeFlags {
	f := &placeFlags{}
	cmd.Flags().StringVar(&f.cluster, "cluster", "", "the `ID` of a record under clusters in configs/runners.yaml (default: this machine)")
	cmd.Flags().Var(choice{&f.container, []string{"none", "docker", "podman", "apptainer", "pyxis"}}, "container", "the container runtime (default: the cluster's; none on this machine)")
	return f
}

// open resolves the cluster, and finds what every scheduler needs of this machine.
func (f *placeFlags) open(cmd *cobra.Command, cat *openedCatalog) (place sweep.Place, err error) {
	place = sweep.Place{Cluster: cluster.ThisMachine(), Root: cat.Root}
	if cmd.Flags().Changed("cluster") || f.cluster != "" {
		if place.Cluster, err = cluster.Find(&cat.Runners, f.cluster); err != nil {
			return place, err
		}
	}
	if err := place.UseRuntime(container.Runtime(f.container)); err != nil {
		return place, usageError{err}
	}
	if place.Pins, err = prepare.Load(storeDir(cmd)); err != nil {
		return place, err
	}
	if place.RecipeRoots, err = recipeRoots(cmd); err != nil {
		return place, err
	}
	place.Self, err = os.Executable()
	return place, err
}

func runSite(cmd *cobra.Command, flags *runFlags, cat *openedCatalog) (sweep.Site, error) {
	place, err := flags.place.open(cmd, cat)
	if err != nil {
		return nil, err
	}
	if place.Profile = flags.profile; flags.profile && len(flags.concurrencies()) != 1 && !cmd.Flags().Changed("plan") {
		return nil, usagef("--profile traces one point: name its concurrency with --conc")
	}
	place.Hardware = cmp.Or(strings.ToLower(flags.hardware), place.Hardware)
	switch place.Record.Scheduler {
	case cluster.Local:
		return sweep.Local{Place: place}, nil
	case cluster.Slurm:
		return sweep.NewSlurm(place, &cat.Runners), nil
	case cluster.Kubernetes:
		return sweep.NewKubernetes(place), nil
	default:
		return nil, fmt.Errorf("cluster %s: cannot run on %s", place.ID, place.Record.Scheduler)
	}
}
