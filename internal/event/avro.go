package event

import "errors"

func compileAvro(Schema) (codec, error)             { return nil, errors.ErrUnsupported }
func compileProtobuf(Schema, string) (codec, error) { return nil, errors.ErrUnsupported }
