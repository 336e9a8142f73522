package service

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"devrunner/broker/internal/edit"
	"devrunner/broker/internal/journal"
	"devrunner/proto/catalog"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

type changeService struct {
	pb.UnsafeChangeServiceServer
	pb.UnsafeChangeAdminServiceServer
	*Core
}

func registerChanges(core *Core) error {
	changes := &changeService{Core: core}
	pb.RegisterChangeServiceServer(core.Server, changes)
	pb.RegisterChangeAdminServiceServer(core.Server, changes)
	return nil
}

func (s *changeService) ApplyChanges(ctx context.Context, request *pb.ApplyChangesRequest) (*pb.ApplyChangesResponse, error) {
	asked := journal.Request{ID: request.GetRequestId(), DryRun: request.GetDryRun()}
	if asked.ID != "" {
		encoded, err := proto.MarshalOptions{Deterministic: true}.Marshal(&pb.ApplyChangesRequest{Changes: request.GetChanges()})
		if err != nil {
			return nil, err
		}
		digest := sha256.Sum256(encoded)
		asked.Digest = hex.EncodeToString(digest[:])
	}
	encodings := map[string]string{}
	change, err := s.change(ctx, asked, func(batch *edit.Batch) error {
		for i, operation := range request.GetChanges() {
			file, err := operate(batch, operation)
			if failure := fault.From(err); failure != nil {
				named := *failure
				named.Cause = fmt.Sprintf("Nothing was changed, because of changes[%d] (%s). %s", i, operation.GetOp(), failure.Cause)
				return &named
			}
			encodings[file.Path] = operation.GetEncoding()
			if err := ctx.Err(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	response := &pb.ApplyChangesResponse{Applied: !request.GetDryRun(), ChangeId: optional(change.ID), Files: describePaths(change)}
	if request.GetDryRun() {
		response.Diff = new(edit.Diff(change, encodings))
	}
	return response, nil
}

// operationArguments lists what each op needs, and what else it takes besides op and path.
var operationArguments = map[string]struct{ required, allowed []string }{
	"create":  {[]string{"content"}, []string{"encoding"}},
	"write":   {[]string{"content"}, []string{"encoding", "expectedSha256"}},
	"replace": {[]string{"oldText", "newText"}, []string{"encoding", "expectedSha256", "expectedCount", "regex", "expandGroups", "wholeWord"}},
	"move":    {[]string{"destination"}, []string{"expectedSha256"}},
	"delete":  {nil, []string{"expectedSha256"}},
}

func checkArguments(operation *pb.FileOperation) error {
	arguments, message := operationArguments[operation.GetOp()], operation.ProtoReflect()
	for _, field := range catalog.Fields(message.Descriptor()) {
		isRequired := field.Rules.GetRequired() || slices.Contains(arguments.required, field.JSONName())
		switch isGiven := message.Has(field.FieldDescriptor); {
		case isRequired && !isGiven:
			return catalog.InvalidArgument("It needs %s.", field.JSONName())
		case isGiven && !isRequired && !slices.Contains(arguments.allowed, field.JSONName()):
			return catalog.InvalidArgument("It takes no %s.", field.JSONName())
		}
	}
	return nil
}

func operate(batch *edit.Batch, operation *pb.FileOperation) (edit.File, error) {
	if err := checkArguments(operation); err != nil {
		return edit.File{}, err
	}
	path, hash := operation.GetPath(), operation.GetExpectedSha256()
	switch operation.GetOp() {
	case "create":
		return batch.Create(path, operation.GetContent(), operation.GetEncoding())
	case "write":
		return batch.Write(path, operation.GetContent(), operation.GetEncoding(), hash)
	case "replace":
		return batch.Replace(path, hash, edit.Replacement{
			Old: operation.GetOldText(), New: operation.GetNewText(), Count: max(int(operation.GetExpectedCount()), 1),
			Regex: operation.GetRegex(), ExpandGroups: operation.GetExpandGroups(), WholeWord: operation.GetWholeWord(), Encoding: operation.GetEncoding(),
		})
	case "move":
		return batch.Move(path, operation.GetDestination(), hash)
	default:
		return batch.Delete(path, hash)
	}
}

// describePaths leaves out the folders that were made or removed on the way, unless they are all there is.
func describePaths(change *journal.Change) []*pb.ChangedPath {
	var files, folders []*pb.ChangedPath
	for _, step := range change.Steps {
		described := &pb.ChangedPath{Path: string(step.Path), Status: "modified", Sha256: optional(step.After.Hash), From: optional(string(step.From))}
		switch {
		case step.From != "":
			described.Status = "moved"
		case !step.Before.Exists():
			described.Status = "created"
		case !step.After.Exists():
			described.Status = "deleted"
		}
		if step.From == "" && step.Before.Hash == "" && step.After.Hash == "" {
			folders = append(folders, described)
		} else {
			files = append(files, described)
		}
	}
	if len(files) == 0 {
		return folders
	}
	return files
}
