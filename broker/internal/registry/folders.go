package registry

// Folders returns the roots of the registered projects and of the trusted workspaces, without searching those.
func (s *Snapshot) Folders() []string {
	var folders []string
	for _, project := range s.explicit {
		folders = append(folders, project.Root)
	}
	for _, workspace := range s.workspaces {
		folders = append(folders, workspace.Root)
	}
	return folders
}
