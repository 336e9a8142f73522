package journal

import (
	"context"

	"devrunner/broker/internal/tree"
)

// Observed is what a command did to one path.
type Observed struct {
	Path   string
	Before Entry
	After  State
}

// Mark names the present moment, for EditedSince.
func (j *Journal) Mark() string { return j.index.nextID() }

// EditedSince returns how tools last left each path that they changed in a project after mark.
func (j *Journal) EditedSince(root, mark string) map[string]State {
	edited := map[string]State{}
	for _, stored := range j.index.since(shortHash(root), mark) {
		opened, err := openRecord(j.index.pathOf(stored))
		if err != nil {
			continue
		}
		opened.close()
		for _, step := range opened.Steps {
			edited[string(step.Path)] = step.After
			if step.From != "" {
				edited[string(step.From)] = State{}
			}
		}
	}
	return edited
}

// Record makes what a command did undoable, and returns the id of the change. The caller holds the root's Lock.
func (j *Journal) Record(ctx context.Context, root *tree.Root, tool string, observed []Observed) (string, error) {
	var actions []*action
	for _, path := range observed {
		actions = append(actions, &action{Step: Step{Path: Path(path.Path), Before: path.Before.State, After: path.After}, before: path.Before.Content})
	}
	change := newChange(root, tool, actions)
	if err := j.commit(ctx, nil, entry{project: shortHash(root.Path()), origin: originRun}, change); err != nil {
		return "", err
	}
	return change.ID, nil
}
