package ddlexec

import (
	"slices"
	"strings"

	"github.com/truelag/truelag/replicator/internal/ddl"
)

// safeTerms gives, for each function, keyword and operator that is known to be safe, how alike the servers must be.
// The result of each depends only on its arguments and on settings that the target's session repeats.
// All else is unsafe, such as UUID(), CURRENT_USER, a sequence, a variable or a stored function.
var safeTerms = termsBySimilarity(map[similarity]string{
	otherFlavor: `+ - * / % < > = ! & | ^ ~ AND OR XOR NOT IS IN BETWEEN CASE WHEN THEN ELSE END DIV MOD IF IFNULL NULLIF COALESCE ISNULL
		ABS CEIL CEILING FLOOR SIGN TRUNCATE
		CONCAT CONCAT_WS LEFT RIGHT SUBSTR SUBSTRING MID SUBSTRING_INDEX TRIM LTRIM RTRIM REPLACE REVERSE LEADING TRAILING BOTH FROM FOR
		LENGTH OCTET_LENGTH CHAR_LENGTH CHARACTER_LENGTH UPPER UCASE LOWER LCASE LIKE HEX UNHEX MD5 SHA SHA1 SHA2 CRC32
		DATE YEAR QUARTER MONTH DAY DAYOFMONTH DAYOFWEEK DAYOFYEAR WEEKDAY HOUR MINUTE SECOND TO_DAYS DATEDIFF
		INTERVAL WEEK DATE_ADD DATE_SUB ADDDATE SUBDATE UNIX_TIMESTAMP JSON_ARRAY JSON_OBJECT ` + strings.Join(clockFunctions, " "),
	sameFlavor: `ROUND GREATEST LEAST POW POWER SQRT CONV BIN OCT BIT_COUNT BIT_LENGTH
		CAST CONVERT AS USING SIGNED UNSIGNED INTEGER INT DECIMAL DOUBLE FLOAT CHAR BINARY DATETIME TIME TIMESTAMP CHARSET CHARACTER SET
		COLLATE ESCAPE UTF8 UTF8MB3 UTF8MB4 LATIN1 ASCII UTF8MB4_BIN UTF8MB4_GENERAL_CI UTF8MB4_UNICODE_CI UTF8MB4_0900_AI_CI
		LPAD RPAD REPEAT SPACE INSERT INSTR LOCATE POSITION STRCMP ELT FIELD FIND_IN_SET ORD QUOTE FORMAT SOUNDEX TO_BASE64 FROM_BASE64
		INET_ATON INET_NTOA INET6_ATON INET6_NTOA UUID_TO_BIN BIN_TO_UUID
		EXTRACT MICROSECOND YEAR_MONTH YEARWEEK WEEKOFYEAR DAYNAME MONTHNAME LAST_DAY MAKEDATE MAKETIME FROM_DAYS TO_SECONDS
		TIME_TO_SEC SEC_TO_TIME TIMEDIFF ADDTIME SUBTIME TIMESTAMPADD TIMESTAMPDIFF DATE_FORMAT TIME_FORMAT STR_TO_DATE FROM_UNIXTIME CONVERT_TZ
		JSON JSON_EXTRACT JSON_UNQUOTE JSON_VALUE JSON_QUERY JSON_LENGTH JSON_TYPE JSON_VALID JSON_KEYS JSON_DEPTH JSON_CONTAINS JSON_CONTAINS_PATH
		RETURNING POINT ST_X ST_Y`,
	sameFormats: `EXP LN LOG LOG2 LOG10 PI SIN COS TAN ASIN ACOS ATAN ATAN2 DEGREES RADIANS
		JSON_QUOTE JSON_SET JSON_INSERT JSON_REPLACE JSON_REMOVE JSON_MERGE_PATCH JSON_MERGE_PRESERVE JSON_SEARCH JSON_COMPACT
		ST_GEOMFROMTEXT ST_POINTFROMTEXT ST_ASTEXT ST_SRID ST_LATITUDE ST_LONGITUDE`,
	sameSeries: `REGEXP RLIKE REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR REGEXP_INSTR`,
})

// clockFunctions give the time at which the statement began, which the log holds. SYSDATE is not one of them.
var clockFunctions = strings.Fields(`CURRENT_TIMESTAMP NOW LOCALTIME LOCALTIMESTAMP CURRENT_DATE CURDATE CURRENT_TIME CURTIME
	UTC_TIMESTAMP UTC_DATE UTC_TIME`)

// collatingTerms depend on a collation when they act on text.
var collatingTerms = strings.Fields(`< > = ! IN BETWEEN CASE NULLIF LIKE UPPER UCASE LOWER LCASE`)

func termsBySimilarity(lists map[similarity]string) map[string]similarity {
	terms := map[string]similarity{}
	for needed, list := range lists {
		for term := range strings.FieldsSeq(list) {
			terms[term] = needed
		}
	}
	return terms
}

func terms(e *ddl.Expression) []string { return slices.Concat(e.Functions, e.Words, e.Signs) }

// readsOnlyTheClock reports whether e is made of literals and the present time.
func readsOnlyTheClock(e *ddl.Expression) bool {
	return e.IsConstant() || !slices.ContainsFunc(terms(e), func(term string) bool { return !slices.Contains(clockFunctions, term) })
}

// expressionRisks lists the risks of an expression that fills a column in the rows that meet a condition.
func (finder riskFinder) expressionRisks(column string, e *ddl.Expression, rows string) (risks []risk) {
	if finder.roundsExactNumber(e) {
		return nil
	}
	unknown := slices.Concat(e.Functions, e.Signs)
	for _, word := range e.Words {
		old, isColumn := finder.column(word)
		switch {
		case !isColumn && !finder.addsColumn(word):
			unknown = append(unknown, word)
		case isColumn && finder.holdsJSON(old):
			risks = append(risks, finder.jsonTextRisks(old)...)
		case isColumn && old.Charset != "" && !finder.sameCollations && containsAny(terms(e), collatingTerms):
			risks = append(risks, newRisk(rows, "it computes column %s by a collation that the target may not have", column))
		}
	}
	for _, term := range unknown {
		needed, isSafe := safeTerms[term]
		if !isSafe {
			risks = append(risks, newRisk(rows, "it fills column %s by %s, so with values that the binlog does not hold", column, term))
		} else if finder.similarity < needed || term == "/" && !finder.sameDivision {
			risks = append(risks, newRisk(rows, "it fills column %s by %s, which the target's version may compute differently", column, term))
		}
	}
	return risks
}

// roundsExactNumber reports whether an expression only rounds an integer or a DECIMAL column. Every server rounds those away from zero.
func (finder riskFinder) roundsExactNumber(e *ddl.Expression) bool {
	if !slices.Equal(e.Functions, []string{"ROUND"}) || len(e.Words) != 1 || len(e.Signs) > 0 {
		return false
	}
	column, isColumn := finder.column(e.Words[0])
	return isColumn && typeFamilies[column.DataType] == exactNumber
}

func containsAny(list, wanted []string) bool {
	return slices.ContainsFunc(list, func(s string) bool { return slices.Contains(wanted, s) })
}
