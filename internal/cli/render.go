package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"infersweep/internal/catalog"
	"infersweep/internal/deploy"
	"infersweep/internal/diag"
	"infersweep/internal/plan"
	"infersweep/internal/recipe"
	"infersweep/internal/sweep"
)

// rendered is a deployment and the points that it serves, if it came from a config.
type rendered struct {
	*deploy.Deployment
	points []deploy.ViewPoint
	rows   []plan.Row
}

// renderer gathers the deployments of the command's arguments, and all their findings.
type renderer struct {
	cmd      *cobra.Command
	options  deploy.Options
	conc     []int
	place    *sweep.Place // nil without --cluster
	all      []rendered
	findings diag.List
}

func newRender() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render FILE[:variant]|KEY...",
		Short: "Show what would run, as commands",
		Long: "Show the processes, variables and files of a recipe, or of a config's points. Nothing is started.\n" +
			"A recipe needs no catalog. A KEY may be a glob; points that share a server are shown once.",
		Args: cobra.MinimumNArgs(1),
	}
	r := renderer{cmd: cmd}
	format, options := formatFlag(cmd, "text", "json", "sbatch", "kubernetes"), deployFlags(cmd)
	place := newPlaceFlags(cmd)
	eval := cmd.Flags().Bool("eval", false, "show the server of an accuracy run, which forces no acceptance length")
	listFlag(cmd, &r.conc, "conc", "of a config's points, only those at these concurrencies", positiveInt)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if r.options, err = options(); err != nil {
			return err
		}
		r.options.Eval, r.options.Preview = *eval, true
		cat, err := r.openPlace(place)
		if err != nil {
			return err
		}
		if err := r.gather(args); err != nil {
			return err
		}
		if err := warnOrFail(cmd, r.findings); err != nil {
			return err
		}
		switch *format {
		case "json":
			return r.writeJSON(cmd.OutOrStdout())
		case "kubernetes":
			return r.writeKubernetes(cmd.OutOrStdout())
		case "sbatch":
			return r.writeSbatch(cmd.OutOrStdout(), cat)
		}
		return r.writeText(cmd.OutOrStdout())
	}
	return cmd
}

func (r *renderer) gather(args []string) error {
	var keys []string
	for _, arg := range args {
		name, _ := recipe.SplitReference(arg)
		if ext := strings.ToLower(path.Ext(name)); ext != ".yaml" && ext != ".yml" && !strings.Contains(name, "/") {
			keys = append(keys, arg)
		} else if err := r.addFile(arg); err != nil {
			return err
		}
	}
	if keys == nil {
		return nil
	}
	return r.addKeys(keys)
}

// addFile takes a path, or else a reference as a master entry would write it.
func (r *renderer) addFile(arg string) error {
	name, selector := recipe.SplitReference(arg)
	abs, err := filepath.Abs(name)
	if err != nil {
		return err
	}
	root, err := catalogRoot(r.cmd)
	if own, found := catalog.FindRoot(filepath.Dir(abs)); found && !r.cmd.Flag("root").Changed {
		root = own
	} else if err != nil {
		root = "."
	}
	tree := os.DirFS(root)
	file, findings := recipe.ReadPath(name)
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		candidates := append(recipe.Candidates(name, r.options.Renames), path.Join(recipe.MultiNodeDir, name))
		if in, found := recipe.Locate(append([]fs.FS{tree}, r.options.Roots...), candidates); found != "" {
			file, findings = recipe.Read(in, found)
		} else {
			beside, _ := filepath.Glob(filepath.Join(filepath.Dir(name), "*.y*ml"))
			findings[0].Hint = diag.Suggest(filepath.Clean(name), beside)
		}
	}
	if err := findings.Err(); err != nil {
		return r.absorb(err)
	}
	r.report(findings)
	variants, findings := file.Select(selector)
	r.report(findings)
	for _, variant := range variants {
		d, err := deploy.FromVariant(tree, variant, r.onPlace(r.options))
		if err != nil {
			return r.absorb(err)
		}
		r.all = append(r.all, rendered{Deployment: d})
	}
	return nil
}

func (r *renderer) addKeys(keys []string) error {
	cat, err := openCatalog(r.cmd)
	if err != nil {
		return err
	}
	defer cat.Close()
	rows, findings := plan.TestConfig(cat.Catalog, keys, plan.Filter{Conc: r.conc, Evals: plan.NoEvals})
	if err := findings.Err(); err != nil {
		return r.absorb(err)
	}
	r.report(findings)
	seen := map[string]int{}
	for _, row := range rows {
		d, err := deploy.ForPoint(cat.Tree, row, 0, r.onPlace(r.options.On(&cat.Runners, row.Runner)))
		if err != nil {
			if err := r.absorb(err); err != nil {
				return err
			}
			continue
		}
		identity := d.Identity()
		if _, known := seen[identity]; !known {
			seen[identity], r.all = len(r.all), append(r.all, rendered{Deployment: d})
		}
		r.all[seen[identity]].serve(row)
	}
	return nil
}

func (d *rendered) serve(row plan.Row) {
	d.rows = append(d.rows, row)
	i := slices.IndexFunc(d.points, func(p deploy.ViewPoint) bool { return p.Key == row.Key && p.Scenario == row.Bucket() })
	if i < 0 {
		i, d.points = len(d.points), append(d.points, deploy.ViewPoint{Key: row.Key, Scenario: row.Bucket()})
	}
	d.points[i].Conc = append(d.points[i].Conc, row.Conc...)
}

// absorb keeps an error's findings for the end, and returns any other error.
func (r *renderer) absorb(err error) error {
	findings, ok := errors.AsType[diag.List](err)
	if !ok {
		return err
	}
	r.report(findings)
	return nil
}

func (r *renderer) report(findings diag.List) {
	for _, finding := range findings {
		if !slices.Contains(r.findings, finding) {
			r.findings = append(r.findings, finding)
		}
	}
}

func (r *renderer) writeJSON(w io.Writer) (err error) {
	views := make([]deploy.View, len(r.all))
	for i, d := range r.all {
		if views[i], err = d.View(d.points); err != nil {
			return err
		}
	}
	return writeJSON(w, views)
}

func (r *renderer) writeText(w io.Writer) error {
	for i, d := range r.all {
		text, err := d.Listing(d.points)
		if err != nil {
			return err
		}
		if i > 0 {
			text = "\n\n" + text
		}
		if _, err := fmt.Fprint(w, text); err != nil {
			return err
		}
	}
	return nil
}
