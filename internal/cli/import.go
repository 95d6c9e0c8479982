package cli

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/napctl/napctl/internal/cli/importer"
	"github.com/napctl/napctl/internal/cli/views"
)

func importCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "import",
		Short: "Write a configuration from ClusterNap, Slurm, NetBox or a spreadsheet",
		Long: "Import prints a configuration, and touches no device.\n" +
			"Its notes, on stderr, say what was not carried over and what you must add.",
	}
	slurm := &cobra.Command{
		Use:   "slurm [SLURM_CONF]",
		Short: "Import Slurm's nodes and switches",
		Long: "Import slurm reads SLURM_CONF, or else $SLURM_CONF, or else /etc/slurm/slurm.conf.\n" +
			"Slurm knows no BMCs, so give their addresses with --bmc, --bmc-table or both. A password becomes a variable.",
		Example: "  napctl import slurm --bmc '{name}-bmc' > cluster.hcl\n  napctl import slurm --bmc-table bmcs.csv > cluster.hcl",
		Args:    optionalArgument("file"),
	}
	topology := slurm.Flags().String("topology", "", "read the switches from `FILE` (default: topology.conf beside SLURM_CONF)")
	var bmcs importer.BMCs
	slurm.Flags().StringVar(&bmcs.Pattern, "bmc", "", "make each BMC's address from `PATTERN`, with the node's {name}, {number} or {digits}")
	slurm.Flags().StringVar(&bmcs.Table, "bmc-table", "", "read the BMCs' addresses from `FILE`, a table with the columns node and bmc")
	slurm.Flags().StringVar(&bmcs.Provider, "bmc-provider", "", "reach the BMCs with `PROVIDER`, ipmi or redfish (default: ipmi)")
	slurm.RunE = func(_ *cobra.Command, args []string) error {
		conf := cmp.Or(os.Getenv("SLURM_CONF"), "/etc/slurm/slurm.conf")
		if len(args) > 0 {
			conf = args[0]
		}
		bmcs.Table = a.userPath(bmcs.Table)
		return a.showConverted(importer.Slurm(a.userPath(conf), a.userPath(*topology), bmcs))
	}
	return commandGroup(command, "what to import", &cobra.Command{
		Use:     "clusternap DIR",
		Short:   "Import ClusterNap's *.conf files",
		Example: "  napctl import clusternap /opt/ClusterNap/config > site.hcl",
		Args:    oneArgument("directory", "DIR"),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.showConverted(importer.ClusterNap(a.userPath(args[0])))
		},
	}, slurm, &cobra.Command{
		Use:   "csv FILE",
		Short: "Import an inventory spreadsheet, or NetBox's devices",
		Long: "Import csv reads a row for each node. Only the column name is required. Others are:\n\n" +
			"    always_on, watts, standby_watts, cost_per_hour, tags\n" +
			"    cores, memory_gb, gpus, capacity_NAME\n" +
			"    needs, on_needs, off_needs, powered_by\n" +
			"    bmc_address, bmc_user, bmc_password\n" +
			"    pdu_address, outlet, pdu_model, pdu_community\n" +
			"    instance_id, region\n\n" +
			"A CSV export of NetBox's devices is read as it is.",
		Example: "  napctl import csv inventory.csv > nodes.hcl",
		Args:    oneFile,
		RunE: func(_ *cobra.Command, args []string) error {
			return a.showConverted(importer.CSV(a.userPath(args[0])))
		},
	})
}

func (a *app) showConverted(result *importer.Result, err error) error {
	if faults, isFaults := errors.AsType[importer.Faults](err); isFaults {
		for _, fault := range faults {
			views.Error(a.stderr(), errors.New(fault.String()))
		}
		return exitError
	} else if err != nil {
		return err
	}
	views.ImportNotes(a.stderr(), result.Notes)
	return a.view().Converted(result)
}
