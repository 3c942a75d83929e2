package keyset

import (
	"math/rand/v2"
	"testing"
)

func TestSetNumbersKeysAsAMapDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var set, restored Set
	want := map[string]uint32{}
	for range 20_000 {
		key := make([]byte, random.IntN(20)*(1+random.IntN(200)/199*9000))
		for i := range min(len(key), 20) {
			key[i] = []byte{0, 0, 0, 1, 0xFF}[random.IntN(5)] // zeros look like padding
		}
		wantID, known := want[string(key)]
		if !known {
			wantID = uint32(len(want))
			want[string(key)] = wantID
		}
		if id, added := set.Intern(key); id != wantID || added == known {
			t.Fatalf("%x is number %d (added: %v), want %d", key, id, added, wantID)
		}
	}
	for key, id := range want {
		restored.Restore(id, set.Key(id))
		ref, hash := restored.Hashed(id)
		if got, ok := restored.Find([]byte(key), ref, hash); !ok || got != id || string(restored.Key(id)) != key {
			t.Fatalf("%x came back as number %d (found: %v), want %d", key, got, ok, id)
		}
	}
	if !restored.Restored() {
		t.Error("a number has no key")
	}
}

func TestAGuessAmongEqualHashesIsNeverTakenForAnotherKey(t *testing.T) {
	const hash = 7
	var set Set
	keys := [][]byte{[]byte("a"), []byte("b"), []byte("a key that is too long for a Ref"), []byte("d")}
	for count, added := range keys {
		ref, _ := Hash(added)
		set.Add(added, ref, hash)
		id, guessed := set.Guess(hash)
		if count == 0 && !guessed {
			t.Error("the only key is not guessed")
		}
		for i, key := range keys {
			if ref, _ := Hash(key); guessed && set.Is(id, key, ref) != (int(id) == i) {
				t.Errorf("among %d keys, Is mistakes %d for %q", count+1, id, key)
			}
		}
	}
}
