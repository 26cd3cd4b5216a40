package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"infersweep/internal/curve"
	"infersweep/internal/example"
	"infersweep/internal/web"
)

func newDemo() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo [KEY...]",
		Short: "Sweep a built-in example on the simulated engine",
		Long: `Sweep two made-up chips on the simulated engine, print the frontier and write a page
with the chart into the store's folder. It needs no GPU, model or network.
'infersweep init' writes the same example for editing, less its replay of agent traces.`,
	}
	flags := newRunFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, keys []string) error {
		root, err := os.MkdirTemp("", "infersweep-demo-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(root)
		if _, err := example.Write(root); err != nil {
			return err
		}
		if err := example.AddAgentic(root); err != nil {
			return err
		}
		cat, err := openCatalogAt(root, nil, "")
		if err != nil {
			return err
		}
		defer cat.Close()
		rows, err := runKeys(cmd, cat, flags, keys)
		if err != nil {
			return err
		}
		written := ""
		err = runRows(cmd, flags, cat, rows, func(curves []curve.Curve) (err error) {
			written, err = writeDemoReport(storeDir(cmd), curves)
			return err
		})
		if written != "" {
			fmt.Fprintln(cmd.ErrOrStderr(), "Chart:", written)
		}
		return err
	}
	return cmd
}

func writeDemoReport(dir string, curves []curve.Curve) (path string, err error) {
	var page bytes.Buffer
	if err := web.WriteReport(&page, "infersweep demo", curves); err != nil || len(curves) == 0 {
		return "", err
	}
	path = filepath.Join(dir, "report.html")
	if err := renameio.WriteFile(path, page.Bytes(), 0o666); err != nil {
		return "", err
	}
	return path, nil
}
