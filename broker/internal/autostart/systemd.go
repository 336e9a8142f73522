package autostart

import (
	"context"
	"strings"

	"devrunner/deploy"
	"devrunner/proto/fault"
)

const unit = "devrunner.service"

type systemd struct{}

func (systemd) file() string          { return ".config/systemd/user/" + unit }
func (systemd) template() string      { return deploy.SystemdUnit }
func (systemd) logHint(string) string { return "`journalctl --user -u " + unit + "`" }

func (systemd) escape(text string) string {
	return strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`).Replace(text)
}

func (m systemd) variable(name, value string) string {
	return `Environment="` + name + "=" + m.escape(value) + `"`
}

func (m systemd) commandLine(words []string) (string, error) {
	if strings.ContainsAny(words[0], `"'\`) {
		return "", fault.Invalid("SERVICE_PATH_UNSUPPORTED", "systemd runs no program whose path holds a quote or a backslash: %s", words[0]).
			Then("Install devrunner under another PREFIX.")
	}
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = `"` + m.escape(word) + `"`
	}
	return strings.Join(quoted, " "), nil
}

func systemctl(ctx context.Context, words ...string) error {
	_, err := run(ctx, append([]string{"systemctl", "--user"}, words...)...)
	return err
}

func (m systemd) start(ctx context.Context, _ string) error {
	if err := m.forget(ctx); err != nil {
		return err
	}
	if err := systemctl(ctx, "enable", unit); err != nil {
		return err
	}
	return systemctl(ctx, "restart", unit)
}

func (systemd) stop(ctx context.Context) error   { return systemctl(ctx, "disable", "--now", unit) }
func (systemd) forget(ctx context.Context) error { return systemctl(ctx, "daemon-reload") }

func (systemd) isRunning(ctx context.Context) bool {
	return systemctl(ctx, "is-active", "--quiet", unit) == nil
}
