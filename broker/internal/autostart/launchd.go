package autostart

import (
	"context"
	"fmt"
	"html"
	"os"
	"strings"
	"time"

	"devrunner/deploy"
)

const label = "devrunner.broker"

type launchd struct{}

func (launchd) file() string                  { return "Library/LaunchAgents/" + label + ".plist" }
func (launchd) template() string              { return deploy.LaunchAgent }
func (launchd) logHint(logFile string) string { return logFile }
func (launchd) escape(text string) string     { return html.EscapeString(text) }
func (launchd) forget(context.Context) error  { return nil }

func (m launchd) variable(name, value string) string {
	return fmt.Sprintf("\t\t<key>%s</key>\n\t\t<string>%s</string>", name, m.escape(value))
}

func (m launchd) commandLine(words []string) (string, error) {
	var elements strings.Builder
	for _, word := range words {
		fmt.Fprintf(&elements, "\n\t\t<string>%s</string>", m.escape(word))
	}
	return elements.String() + "\n\t", nil
}

// domain is the user's graphical session, in which the Keychain can show its dialog.
func domain() string { return fmt.Sprintf("gui/%d", os.Getuid()) }
func target() string { return domain() + "/" + label }

// describe fails for a service that is not loaded.
func describe(ctx context.Context) (string, error) { return run(ctx, "launchctl", "print", target()) }

func (m launchd) start(ctx context.Context, file string) error {
	if err := m.stop(ctx); err != nil {
		return err
	}
	if _, err := run(ctx, "launchctl", "enable", target()); err != nil {
		return err
	}
	_, err := run(ctx, "launchctl", "bootstrap", domain(), file)
	return err
}

// stop waits for the service to be gone, since bootout may return sooner and bootstrap then fails.
func (launchd) stop(ctx context.Context) error {
	if _, err := describe(ctx); err != nil {
		return ctx.Err()
	}
	_, refusal := run(ctx, "launchctl", "bootout", target())
	for deadline := time.Now().Add(healthPatience); time.Now().Before(deadline); time.Sleep(pollInterval) {
		if _, err := describe(ctx); err != nil {
			return ctx.Err()
		}
	}
	return refusal
}

func (launchd) isRunning(ctx context.Context) bool {
	description, _ := describe(ctx)
	return strings.Contains(description, "state = running")
}
