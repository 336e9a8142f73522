// Package deploy embeds the files that devrunner fills in and hands to other programs.
// Each @NAME@ in them stands for text that the caller escapes for the file's format.
package deploy

import _ "embed"

var (
	// LaunchAgent keeps the broker running on macOS.
	//go:embed devrunner.broker.plist
	LaunchAgent string

	// SystemdUnit keeps the broker running on Linux.
	//go:embed devrunner.service
	SystemdUnit string

	// AppArmorProfile lets bubblewrap work on Ubuntu.
	//go:embed devrunner-bwrap.apparmor
	AppArmorProfile string

	// TunnelProfile has OpenAI's tunnel-client spawn devrunner.
	//go:embed tunnel-client.yaml
	TunnelProfile string
)
