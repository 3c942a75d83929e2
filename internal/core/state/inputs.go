package state

import "github.com/tidemark-stream/tidemark/internal/wire"

// Input is how far a stage has come in one partition.
type Input struct {
	Topic     string
	TopicID   [16]byte
	Partition int32
	Offset    int64
	Epoch     int32
	// StopOffset is where STOP_AT=end ends the partition, or -1.
	StopOffset int64
	// Watermark is the tracker's state for it.
	Watermark []byte
}

// appendInputs names a topic only where it differs from that of the input before.
func appendInputs(b []byte, inputs []Input) []byte {
	for i, in := range inputs {
		if i > 0 && in.Topic == inputs[i-1].Topic {
			b = append(b, 0)
		} else {
			b = append(wire.AppendSized(b, in.Topic), in.TopicID[:]...)
		}
		b = wire.AppendVarints(b, int64(in.Partition), in.Offset, int64(in.Epoch), in.StopOffset)
		b = wire.AppendSized(b, in.Watermark)
	}
	return b
}

func decodeInputs(data []byte) ([]Input, error) {
	var inputs []Input
	var in Input
	r := wire.Reader{Data: data}
	for r.More() {
		if topic := r.Sized(); len(topic) > 0 {
			in.Topic = string(topic)
			copy(in.TopicID[:], r.Take(16))
		}
		in.Partition = int32(r.Varint())
		in.Offset = r.Varint()
		in.Epoch = int32(r.Varint())
		in.StopOffset = r.Varint()
		in.Watermark = r.Sized()
		inputs = append(inputs, in)
	}
	if r.Failed {
		return nil, damaged("the list of inputs is cut short")
	}
	return inputs, nil
}
