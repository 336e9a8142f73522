package registry

import (
	"maps"
	"slices"
)

// Project is one entry of the registry, or a repository discovered in a trusted workspace.
type Project struct {
	// Name is how the project is listed. ID also resolves, and never becomes
	// ambiguous: for a discovered project it is ALIAS/relative/path.
	Name, ID string
	// Root is as the owner wrote it. Roots.Resolve judges it, so that a bad one fails its own project alone.
	Root string
	// Workspace is the alias under which the project was discovered.
	Workspace string

	Managed bool
	Source  string
	Branch  string

	Grants
}

// Grants is what the owner lets a project do.
type Grants struct {
	Write      bool
	RunScripts bool
	Commands   bool
	Loopback   bool

	ProtectedBranches []string
	SensitivePaths    []string
	AllowedPaths      []string
	SandboxRead       []string
	CopyIgnored       []string
	DownloadHosts     []string

	// Scripts holds the approvals of each package by its folder; the root's is ".".
	Scripts map[string]Approval
}

// Approval lists one package's runnable scripts and the hash that pins each.
type Approval struct {
	Allowed []string
	Hashes  map[string]string
}

// inheriting adds a source's grants to its worktree's own. Write is not inherited.
func (g Grants) inheriting(source Grants) Grants {
	merged := Grants{
		Write:             g.Write,
		RunScripts:        g.RunScripts || source.RunScripts,
		Commands:          g.Commands || source.Commands,
		Loopback:          g.Loopback || source.Loopback,
		ProtectedBranches: union(g.ProtectedBranches, source.ProtectedBranches),
		SensitivePaths:    union(g.SensitivePaths, source.SensitivePaths),
		AllowedPaths:      union(g.AllowedPaths, source.AllowedPaths),
		SandboxRead:       union(g.SandboxRead, source.SandboxRead),
		CopyIgnored:       union(g.CopyIgnored, source.CopyIgnored),
		DownloadHosts:     union(g.DownloadHosts, source.DownloadHosts),
		Scripts:           map[string]Approval{},
	}
	for _, grants := range []Grants{source, g} {
		// Scripts that their own entry has switched off are not revived by the other's switch.
		if merged.RunScripts && !grants.RunScripts {
			continue
		}
		for folder, approval := range grants.Scripts {
			hashes := map[string]string{}
			maps.Copy(hashes, merged.Scripts[folder].Hashes)
			maps.Copy(hashes, approval.Hashes)
			merged.Scripts[folder] = Approval{Allowed: union(merged.Scripts[folder].Allowed, approval.Allowed), Hashes: hashes}
		}
	}
	return merged
}

func union(first, second []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(first, second))))
}
