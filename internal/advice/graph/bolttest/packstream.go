package bolttest

import (
	"encoding/binary"
	"fmt"
)

// object is a PackStream map.
type object = map[string]any

// message is a PackStream structure.
type message struct {
	tag    byte
	fields []any
}

// unpacker reads PackStream. It panics on what is malformed, which ends the test.
type unpacker []byte

func (u *unpacker) take(n int) (taken []byte) {
	taken, *u = (*u)[:n], (*u)[n:]
	return taken
}

func (u *unpacker) number(bytes int) (n int64) {
	for _, b := range u.take(bytes) {
		n = n<<8 | int64(b)
	}
	return n
}

func (u *unpacker) value() any {
	marker := u.take(1)[0]
	family, size := marker&0xf0, int(marker&0x0f)
	switch {
	case int8(marker) >= -16:
		return int64(int8(marker))
	case marker == 0xc0:
		return nil
	case marker == 0xc2 || marker == 0xc3:
		return marker == 0xc3
	case marker >= 0xc8 && marker <= 0xcb:
		bytes := 1 << (marker & 3)
		return u.number(bytes) << (64 - 8*bytes) >> (64 - 8*bytes)
	case family == 0xd0: // the long forms of strings, lists and maps
		family, size = 0x80+(marker&0x0c)<<2, int(u.number(1<<(marker&3)))
	}
	switch family {
	case 0x80:
		return string(u.take(size))
	case 0x90:
		return u.values(size)
	case 0xa0:
		entries := object{}
		for range size {
			key := u.value().(string)
			entries[key] = u.value()
		}
		return entries
	case 0xb0:
		tag := u.take(1)[0]
		return message{tag, u.values(size)}
	}
	panic(fmt.Sprintf("unexpected PackStream marker %#x", marker))
}

func (u *unpacker) values(n int) []any {
	values := make([]any, n)
	for i := range values {
		values[i] = u.value()
	}
	return values
}

// pack appends a value, always in its longest form.
func pack(out []byte, value any) []byte {
	sized := func(marker byte, size int) []byte {
		return binary.BigEndian.AppendUint32(append(out, marker), uint32(size))
	}
	switch v := value.(type) {
	case nil:
		return append(out, 0xc0)
	case int64:
		return binary.BigEndian.AppendUint64(append(out, 0xcb), uint64(v))
	case string:
		return append(sized(0xd2, len(v)), v...)
	case []any:
		out = sized(0xd6, len(v))
		for _, item := range v {
			out = pack(out, item)
		}
	case object:
		out = sized(0xda, len(v))
		for key, item := range v {
			out = pack(pack(out, key), item)
		}
	case message:
		out = append(out, 0xb0|byte(len(v.fields)), v.tag)
		for _, field := range v.fields {
			out = pack(out, field)
		}
	default:
		panic(fmt.Sprintf("cannot pack a %T", value))
	}
	return out
}
