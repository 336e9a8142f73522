package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"google.golang.org/grpc"

	pb "devrunner/proto/devrunner/v1"
)

// maxTokenInput stops the reading of a wrong file well after the broker would refuse it.
const maxTokenInput = 64 << 10

func tokenCommand(a *app) *cobra.Command {
	return parentOf(&cobra.Command{
		Use:     "token",
		GroupID: groupOperate,
		Short:   "Keep the GitHub token in the Keychain or the Secret Service",
		Example: "  devrunner token set",
	}, &cobra.Command{
		Use:     "set",
		Short:   "Store the GitHub token, read from a prompt or stdin",
		Example: "  devrunner token set\n  gh auth token | devrunner token set",
		// cobra.NoArgs would repeat the token in its message.
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("the token is never an argument, which other processes can see; type it at the prompt or pipe it in")
			}
			return nil
		},
		RunE: a.withBroker(func(ctx context.Context, conn *grpc.ClientConn, _ []string) error {
			token, err := readSecret(ctx, "GitHub token: ")
			if err != nil {
				return err
			}
			response, err := pb.NewGitHubAdminServiceClient(conn).SetToken(ctx, &pb.SetTokenRequest{Token: strings.ToValidUTF8(token, "\uFFFD")})
			if err == nil {
				say("The token is in the %s.", response.GetStore())
			}
			return err
		}),
	}, &cobra.Command{
		Use:     "remove",
		Short:   "Delete the stored GitHub token",
		Example: "  devrunner token remove",
		Args:    cobra.NoArgs,
		RunE: a.withBroker(func(ctx context.Context, conn *grpc.ClientConn, _ []string) error {
			response, err := pb.NewGitHubAdminServiceClient(conn).RemoveToken(ctx, &pb.RemoveTokenRequest{})
			if err == nil {
				say("The %s holds no token now.", response.GetStore())
			}
			return err
		}),
	})
}

// parentOf makes a command that only groups others, for which anything else is a usage error.
func parentOf(parent *cobra.Command, children ...*cobra.Command) *cobra.Command {
	parent.AddCommand(children...)
	parent.RunE = func(*cobra.Command, []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return usageError(parent.Name() + " takes one of: " + strings.Join(names, ", "))
	}
	return parent
}

// readSecret reads stdin, without echo if it is a terminal. An interrupt restores the terminal.
func readSecret(ctx context.Context, prompt string) (string, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, maxTokenInput)) }
	stdin := int(os.Stdin.Fd())
	if state, err := term.GetState(stdin); err == nil {
		defer func() { _ = term.Restore(stdin, state) }()
		fmt.Fprint(os.Stderr, prompt)
		defer fmt.Fprintln(os.Stderr)
		read = func() ([]byte, error) { return term.ReadPassword(stdin) }
	}
	var secret []byte
	done := make(chan error, 1)
	go func() {
		var err error
		secret, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return string(secret), err
	case <-ctx.Done():
		return "", errors.New("interrupted; nothing was stored")
	}
}
