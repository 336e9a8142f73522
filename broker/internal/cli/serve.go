package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"devrunner/broker/internal/owner"
	pb "devrunner/proto/devrunner/v1"
)

const workspaceVariable = "MCP_WORKSPACE"

func init() { commands = append(commands, serveCommand) }

func serveCommand(a *app) *cobra.Command {
	grant := &pb.Grant{}
	options := owner.ServeOptions{Grant: grant, Log: os.Stderr}
	command := &cobra.Command{
		Use:     "serve",
		GroupID: groupServe,
		Short:   "Serve the registered projects, or one folder, to an AI client",
		Example: `  devrunner serve
  devrunner serve --stdio
  devrunner serve --workspace ~/src/app --port 8001 --allow-commit`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if command.Flags().Changed("workspace") && grant.GetFolder() == "" {
				return usageError("--workspace needs a folder")
			}
			if folder := cmp.Or(grant.GetFolder(), os.Getenv(workspaceVariable)); folder != "" {
				grant.Folder = a.absolute(folder)
			} else if grant.GetAllowCommit() || len(grant.GetDownloadHosts()) > 0 {
				return usageError("--allow-commit and --allow-download need --workspace; a registered project is granted things with `devrunner allow`")
			}
			serving, err := owner.Serve(command.Context(), a.paths, options)
			if err != nil {
				return err
			}
			if !options.Stdio {
				announce(serving)
			}
			return serving.Wait()
		},
	}
	flags := command.Flags()
	flags.StringVar(&grant.Folder, "workspace", "", "edit this folder in place instead of serving the registry (default $"+workspaceVariable+")")
	flags.BoolVar(&grant.ReadOnly, "readonly", false, "refuse every change and command")
	flags.BoolVar(&grant.AllowCommit, "allow-commit", false, "let a workspace's client commit without the x-confirm header")
	flags.StringArrayVar(&grant.DownloadHosts, "allow-download", nil, "let a workspace's client download from this host; * means any public one")
	flags.BoolVar(&options.Stdio, "stdio", false, "speak MCP on standard input and output instead of HTTP")
	flags.StringVar(&options.Host, "host", "127.0.0.1", "the address to listen on")
	flags.IntVar(&options.Port, "port", 8000, "the port to listen on; 0 picks a free one")
	flags.BoolVar(&options.NoAuth, "no-auth", false, "ask for no token (loopback only)")
	flags.StringArrayVar(&options.AllowedHosts, "allow-host", nil, "a further Host to accept, such as a reverse proxy's")
	flags.StringVar(&options.TLSCert, "tls-cert", "", "serve HTTPS with this certificate file")
	flags.StringVar(&options.TLSKey, "tls-key", "", "the certificate's key file")
	command.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	command.MarkFlagsMutuallyExclusive("no-auth", "allow-host")
	for _, httpOnly := range []string{"host", "port", "no-auth", "allow-host", "tls-cert"} {
		command.MarkFlagsMutuallyExclusive("stdio", httpOnly)
	}
	return command
}

func announce(serving *owner.Serving) {
	say("Serving %s", describeGrant(serving.Grant))
	say("\n  URL:    %s", serving.URL)
	say("  Token:  %s", cmp.Or(serving.Token, "none"))
	say("\nFirst message for the chat:\n\n  %s", owner.ConnectionPrompt(serving.Grant))
	say("\nPress Ctrl-C to stop.")
}

func describeGrant(grant *pb.Grant) string {
	served := cmp.Or(grant.GetFolder(), "the registered projects")
	if grant.GetReadOnly() {
		return served + ", read-only"
	}
	return served
}
