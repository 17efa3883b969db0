package steps

import (
	"cmp"
	"math"

	"github.com/vipeer-cdn/vipeer/planner/demand"
	"github.com/vipeer-cdn/vipeer/planner/predict"
)

const defaultList = 10

func rounded(score float64) float64 { return math.Round(score*1e6) / 1e6 }

func similarityMap(c *Call) error {
	log, err := c.readLog(c.Side())
	if err != nil {
		return err
	}
	similarity := predict.ItemSimilarity(predict.NewMatrix(log))
	return c.eachOfParts(len(log.Titles), func(title int32) {
		for _, other := range similarity.Nearest(title, cmp.Or(c.Top, defaultList)) {
			c.emit(log.Titles[title], log.Titles[other.Title], rounded(other.Score))
		}
	})
}

func recommendMap(c *Call) error {
	c.Reading.Names = true
	log, err := c.readLog(c.Side())
	if err != nil {
		return err
	}
	matrix, size := predict.NewMatrix(log), cmp.Or(c.Top, defaultList)
	if c.ByRegion { // Top is then for the regions' lists.
		size = defaultList
	}
	recommend := predict.ItemBased(matrix)
	var recommended []demand.View
	err = c.eachOfParts(log.Users, func(user int32) {
		for _, s := range recommend(user, size) {
			if c.ByRegion {
				recommended = append(recommended, demand.View{Title: s.Title, Region: matrix.Region[user]})
			} else {
				c.emit(log.NameOf(user), log.Titles[s.Title], rounded(s.Score))
			}
		}
	})
	c.emitCounts(log, recommended)
	return err
}
