package predict

import (
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// SVD scores a title by its cell in the best approximation of the matrix with a few features.
func SVD(m *Matrix) Recommender {
	const mostFeatures, rounding = 10, 1e-9
	var titles []int32
	rowOf := make([]int, len(m.Users))
	for title, users := range m.Users {
		if len(users) > 0 {
			rowOf[title], titles = len(titles), append(titles, int32(title))
		}
	}
	// With as many features as titles, the approximation is exact and suggests nothing.
	features := max(1, min(mostFeatures, len(titles)/4))
	vectors := singularVectors(m, rowOf, len(titles), features)
	scores := tally{scores: make([]float64, len(m.Users))}
	return func(user int32, k int) []Scored {
		if vectors == nil || len(m.Titles[user]) == 0 {
			return nil
		}
		taste := make([]float64, features)
		sumRows(taste, vectors, m.Titles[user], rowOf)
		for row, title := range titles {
			if score := floats.Dot(taste, vectors.RawRowView(row)[:features]); score > rounding {
				scores.add(title, score)
			}
		}
		return scores.drain(k, m.Titles[user], nil)
	}
}

// singularVectors returns the matrix's first right singular vectors and a few more, with
// a row for each watched title; or nil. Subspace iteration touches only the cells that
// are set, so gonum factors nothing wider than the result.
func singularVectors(m *Matrix, rowOf []int, titles, features int) *mat.Dense {
	const spare, rounds = 6, 8
	if titles == 0 {
		return nil
	}
	width, random := min(features+spare, titles), rand.New(rand.NewPCG(1, 1))
	vectors, product := mat.NewDense(titles, width, nil), mat.NewDense(titles, width, nil)
	vectors.Apply(func(_, _ int, _ float64) float64 { return random.NormFloat64() }, vectors)
	taste := make([]float64, width)
	for range rounds {
		product.Zero()
		for _, watched := range m.Titles {
			sumRows(taste, vectors, watched, rowOf)
			for _, title := range watched {
				floats.Add(product.RawRowView(rowOf[title]), taste)
			}
		}
		var factors mat.SVD
		if !factors.Factorize(product, mat.SVDThinU) {
			return nil
		}
		factors.UTo(vectors)
	}
	return vectors
}

func sumRows(sum []float64, vectors *mat.Dense, titles []int32, rowOf []int) {
	clear(sum)
	for _, title := range titles {
		floats.Add(sum, vectors.RawRowView(rowOf[title])[:len(sum)])
	}
}
