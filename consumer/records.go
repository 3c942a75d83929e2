package consumer

// A recordReader fills the entries of one Lookahead, and keeps their headers.
type recordReader struct {
	source     *Source
	headers    []Header
	maxHeaders int
	// It ends with the record that reaches maxRecords or uses up bytesLeft, or before the offset stop.
	maxRecords, bytesLeft int
	stop                  int64
}

// headerBytes is the memory of a Header.
const headerBytes = 48

// readAll appends the records of a batch, and moves past them. It reports whether
// the Lookahead must end, as it also must before a record that is malformed.
func (rr *recordReader) readAll(b *batch, into []Entry) (_ []Entry, full bool, err error) {
	for b.count > 0 {
		into = extendByOne(into)
		r := &into[len(into)-1]
		size := readUsual(b, r)
		if size == 0 {
			size = rr.read(b, r)
		}
		if size == 0 {
			return into[:len(into)-1], true, errBadRecord
		}
		if r.Offset >= rr.stop {
			return into[:len(into)-1], true, nil
		}
		r.Topic, r.Partition = rr.source.Topic, rr.source.Partition
		b.records = b.records[size:]
		b.count--
		rr.bytesLeft -= size + headerBytes*len(r.Headers)
		if len(into) >= rr.maxRecords || rr.bytesLeft <= 0 {
			return into, true, nil
		}
	}
	return into, false, nil
}

// extendByOne does not clear the new record, as every field is about to be set.
func extendByOne(records []Entry) []Entry {
	if len(records) < cap(records) {
		return records[:len(records)+1]
	}
	return append(records, Entry{})
}

// readUsual is a short cut through read, for a record without headers in which no
// length or delta takes more than two bytes. It returns 0 for any other.
func readUsual(b *batch, r *Entry) (size int) {
	const headBytes = 16
	data := b.records
	if len(data) < headBytes {
		return 0
	}
	head := (*[headBytes]byte)(data)
	length, at := shortVarint(head[0], head[1], 0)
	end := at + length/2
	// The last byte is the count of headers.
	if end > uint(len(data)) || data[end-1] != 0 {
		return 0
	}
	at++ // past the attributes
	deltaMs, at := shortVarint(head[at%headBytes], head[(at+1)%headBytes], at)
	deltaOffset, at := shortVarint(head[at%headBytes], head[(at+1)%headBytes], at)
	keyLength, keyAt := shortVarint(head[at%headBytes], head[(at+1)%headBytes], at)
	keyEnd := keyAt + keyLength/2
	if keyEnd+1 >= end {
		return 0
	}
	valueLength, valueAt := shortVarint(data[keyEnd], data[keyEnd+1], keyEnd)
	valueEnd := valueAt + valueLength/2
	// In zigzag form a negative number is odd, and the length of null is 1.
	const null = 1
	hasNegative := (length|deltaOffset|valueLength)&1 != 0
	hasOddKey := keyLength&1 != 0 && keyLength != null
	hasLongVarint := length|deltaMs|deltaOffset|keyLength|valueLength >= longVarint
	if hasNegative || hasOddKey || hasLongVarint || valueEnd != end-1 {
		return 0
	}

	r.Offset = b.baseOffset + int64(deltaOffset/2)
	r.TimestampMs = b.baseMs
	if !b.appendTime {
		r.TimestampMs += int64(deltaMs>>1) ^ -int64(deltaMs&1)
	}
	r.OversizeBytes = b.oversize
	var key []byte
	if keyLength != null {
		key = data[keyAt:keyEnd:keyEnd]
	}
	r.Key = key
	r.Value = data[valueAt:valueEnd:valueEnd]
	r.Headers = nil
	return int(end)
}

// longVarint is the least number that takes more than two bytes.
const longVarint = 1 << 14

// shortVarint reads the varint at a place from its first two bytes, and leaves it in zigzag form.
// If it has more, the result is at least longVarint.
func shortVarint(first, second byte, at uint) (zigzag, next uint) {
	if first < 0x80 {
		return uint(first), at + 1
	}
	return uint(first&0x7f) | uint(second)<<7, at + 2
}

// read gives the next record of a batch, but for its topic and partition. It returns its size, or 0 if it is malformed.
func (rr *recordReader) read(b *batch, r *Entry) (size int) {
	length, at := varint(b.records, 0)
	if uint64(length) > uint64(len(b.records)-at) || at > len(b.records) {
		return 0
	}
	data := b.records[:at+int(length)]
	start := at

	deltaMs, at := varint(data, at+1) // behind a byte of attributes, which has no use
	deltaOffset, at := varint(data, at)
	if b.appendTime {
		deltaMs = 0
	}
	r.Offset = b.baseOffset + deltaOffset
	r.TimestampMs = b.baseMs + deltaMs
	r.OversizeBytes = b.oversize

	r.Key, at = field(data, at)
	r.Value, at = field(data, at)
	r.Headers = nil

	count, at := varint(data, at)
	switch {
	case count > int64(rr.maxHeaders):
		r.OversizeBytes = len(data) - start
		return len(data)
	case count > 0:
		r.Headers, at = rr.readHeaders(data, at, count)
	}
	if at != len(data) {
		return 0
	}
	return len(data)
}

func (rr *recordReader) readHeaders(data []byte, at int, count int64) (_ []Header, next int) {
	first := len(rr.headers)
	for ; count > 0 && at <= len(data); count-- {
		var h Header
		h.Key, at = field(data, at)
		h.Value, at = field(data, at)
		rr.headers = append(rr.headers, h)
	}
	return rr.headers[first:len(rr.headers):len(rr.headers)], at
}
