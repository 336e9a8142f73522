package service

import (
	"context"

	"devrunner/broker/internal/audit"
	"devrunner/broker/internal/edit"
	"devrunner/broker/internal/journal"
	"devrunner/broker/internal/policy"
	pb "devrunner/proto/devrunner/v1"
	"devrunner/proto/fault"
)

const maxCreateBytes = 500 << 10

type editService struct {
	pb.UnsafeEditServiceServer
	*Core
}

func registerEdits(core *Core) error {
	pb.RegisterEditServiceServer(core.Server, &editService{Core: core})
	return nil
}

// change makes the call's edits to its project as one change.
func (c *Core) change(ctx context.Context, request journal.Request, build func(*edit.Batch) error) (*journal.Change, error) {
	call := policy.CallOf(ctx)
	writer, err := call.Project.Writable(ctx)
	if err != nil {
		return nil, err
	}
	request.Tool = call.Method.Tool.GetName()
	change, err := c.Journal.Apply(ctx, writer, request, func(plan *journal.Plan) error {
		return build(edit.NewBatch(plan, !call.Project.IsWorkspace))
	})
	if err == nil && change.ID != "" {
		audit.Note(ctx, audit.Fields{"changeId": change.ID})
	}
	return change, err
}

// editOutcome is the result of a call that edits one path.
type editOutcome struct {
	edit.File
	change *journal.Change
}

func (c *Core) changeOne(ctx context.Context, dryRun bool, operate func(*edit.Batch) (edit.File, error)) (outcome editOutcome, err error) {
	outcome.change, err = c.change(ctx, journal.Request{DryRun: dryRun}, func(batch *edit.Batch) (err error) {
		outcome.File, err = operate(batch)
		return err
	})
	return outcome, err
}

func (o editOutcome) written() *pb.Written {
	return &pb.Written{Path: o.Path, Bytes: o.Size, Sha256: o.Hash, ChangeId: optional(o.change.ID)}
}

func (s *editService) makeDirectory(ctx context.Context, path string) (*pb.MadeDirectory, error) {
	outcome, err := s.changeOne(ctx, false, func(batch *edit.Batch) (edit.File, error) { return batch.MakeDirs(path) })
	if err != nil {
		return nil, err
	}
	return &pb.MadeDirectory{Path: outcome.Path, Created: true, ChangeId: optional(outcome.change.ID)}, nil
}

func (s *editService) CreateDirectory(ctx context.Context, request *pb.CreateDirectoryRequest) (*pb.CreateDirectoryResponse, error) {
	made, err := s.makeDirectory(ctx, request.GetPath())
	return &pb.CreateDirectoryResponse{Made: made}, err
}

func (s *editService) MakeDirectory(ctx context.Context, request *pb.MakeDirectoryRequest) (*pb.MakeDirectoryResponse, error) {
	made, err := s.makeDirectory(ctx, request.GetPath())
	return &pb.MakeDirectoryResponse{Made: made}, err
}

func (s *editService) CreateFile(ctx context.Context, request *pb.CreateFileRequest) (*pb.CreateFileResponse, error) {
	if len(request.GetContent()) > maxCreateBytes {
		return nil, fault.TooLarge("CONTENT_TOO_LARGE", "Content exceeds safe write limit of 500 KiB.").Then("Use write_file for a larger file.")
	}
	outcome, err := s.changeOne(ctx, false, func(batch *edit.Batch) (edit.File, error) {
		if err := batch.RequireParent(request.GetPath()); err != nil {
			return edit.File{}, err
		}
		return batch.Create(request.GetPath(), request.GetContent(), "")
	})
	if err != nil {
		return nil, err
	}
	return &pb.CreateFileResponse{Created: true, File: outcome.written()}, nil
}

func (s *editService) WriteFile(ctx context.Context, request *pb.WriteFileRequest) (*pb.WriteFileResponse, error) {
	outcome, err := s.changeOne(ctx, false, func(batch *edit.Batch) (edit.File, error) {
		return batch.Write(request.GetPath(), request.GetContent(), request.GetEncoding(), request.GetExpectedSha256())
	})
	if err != nil {
		return nil, err
	}
	return &pb.WriteFileResponse{Created: outcome.PreviousHash == "", File: outcome.written()}, nil
}

// replaceRequest is what replace_text and edit_file have in common.
type replaceRequest interface {
	GetPath() string
	GetExpectedSha256() string
	GetOldText() string
	GetNewText() string
	GetEncoding() string
}

func (s *editService) replaceOnce(ctx context.Context, request replaceRequest, dryRun bool) (editOutcome, error) {
	return s.changeOne(ctx, dryRun, func(batch *edit.Batch) (edit.File, error) {
		return batch.Replace(request.GetPath(), request.GetExpectedSha256(),
			edit.Replacement{Old: request.GetOldText(), New: request.GetNewText(), Count: 1, Encoding: request.GetEncoding()})
	})
}

func (s *editService) ReplaceText(ctx context.Context, request *pb.ReplaceTextRequest) (*pb.ReplaceTextResponse, error) {
	outcome, err := s.replaceOnce(ctx, request, false)
	if err != nil {
		return nil, err
	}
	return &pb.ReplaceTextResponse{Replaced: true, PreviousSha256: outcome.PreviousHash, File: outcome.written()}, nil
}

func (s *editService) EditFile(ctx context.Context, request *pb.EditFileRequest) (*pb.EditFileResponse, error) {
	outcome, err := s.replaceOnce(ctx, request, request.GetDryRun())
	if err != nil {
		return nil, err
	}
	response := &pb.EditFileResponse{Replaced: !request.GetDryRun(), PreviousSha256: outcome.PreviousHash, File: outcome.written()}
	if request.GetDryRun() {
		response.Diff = new(edit.Diff(outcome.change, map[string]string{outcome.Path: request.GetEncoding()}))
	}
	return response, nil
}

func (s *editService) DeleteFile(ctx context.Context, request *pb.DeleteFileRequest) (*pb.DeleteFileResponse, error) {
	outcome, err := s.changeOne(ctx, false, func(batch *edit.Batch) (edit.File, error) {
		return batch.Delete(request.GetPath(), request.GetExpectedSha256())
	})
	if err != nil {
		return nil, err
	}
	return &pb.DeleteFileResponse{Path: outcome.Path, Deleted: true, ChangeId: outcome.change.ID}, nil
}

func (s *editService) RenameFile(ctx context.Context, request *pb.RenameFileRequest) (*pb.RenameFileResponse, error) {
	response := &pb.RenameFileResponse{}
	change, err := s.change(ctx, journal.Request{}, func(batch *edit.Batch) (err error) {
		response.Source, response.Destination, err = batch.Rename(request.GetSource(), request.GetDestination(), request.GetExpectedSha256())
		return err
	})
	if err != nil {
		return nil, err
	}
	response.ChangeId = change.ID
	return response, nil
}

func (s *editService) CopyFile(ctx context.Context, request *pb.CopyFileRequest) (*pb.CopyFileResponse, error) {
	var source string
	outcome, err := s.changeOne(ctx, false, func(batch *edit.Batch) (copied edit.File, err error) {
		source, copied, err = batch.Copy(request.GetSource(), request.GetDestination(), request.GetExpectedSha256())
		return copied, err
	})
	if err != nil {
		return nil, err
	}
	return &pb.CopyFileResponse{Source: source, Destination: outcome.Path, Bytes: outcome.Size, Sha256: outcome.Hash, ChangeId: outcome.change.ID}, nil
}
