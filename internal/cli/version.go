package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/napctl/napctl/internal/cli/views"
	"github.com/spf13/cobra"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show the version, and the commit that was built", Args: noArgs,
		RunE: func(*cobra.Command, []string) error { return a.view().Version(buildVersion()) },
	}
}

func buildVersion() views.Version {
	v := views.Version{Version: "devel", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, found := debug.ReadBuildInfo(); found {
		if version := info.Main.Version; version != "" && version != "(devel)" {
			v.Version = version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}
