a + b * 2 - (a - b) / 3
-a + -1 - -(b + 1)
a mod 3 + mod(b, 2) + a div 2
a & 1 | b << 2 ^ ~a
not a
not (a > 1 and b < 2) or a xor b
!(a = 1)
a != 1 && b <=> 2 || a is null
a is not null and b is not true
not (a is null)
isnull(a)
a between 1 and 2 and b not between a + 1 and 5
a in (1) or b not in (2) or a in (1,2)
not a in (1,2)
s like 'a%' and s not like 'b'
s regexp '^a' and s not rlike 'b'
case a when 1 then 'x' else 'y' end
case when a > 1 and b then a + 1 when b then 2 end + 1
if(a, 1, 2) + if(a > 1, true, false)
ifnull(a, 0) + coalesce(a, b) + nullif(a, 1)
a and b
lower(s) = upper(s)
concat(lcase(s), 'é''"\\', _latin1'x', _binary'y', x'41', 0x42, b'1', n'z')
substring(s, 1, 2) = substr(s from 2) or mid(s, 1, 1)
length(s) + char_length(s) + octet_length(s) + character_length(s)
trim(s) = trim(leading 'a' from s) or ltrim(s) = trim(both 'x' from s)
locate('a', s) + instr(s, 'b') + position('c' in s)
left(s, 1) = replace(s, 'a', 'b')
cast(a as char)
cast(a as char(5) charset latin1)
cast(s as signed) + cast(s as unsigned) + cast(s as decimal(5,2)) + cast(s as decimal)
cast(s as binary) = binary s
cast(s as date) = date(d) or cast(s as datetime(3)) = time(d)
convert(s using utf8)
s collate utf8mb4_bin
d + interval 1 day
date_sub(d, interval a + 1 month) > adddate(d, 2)
year(d) + month(d) + day(d) + dayofmonth(d) + hour(d) + quarter(d)
weekday(d) + dayofweek(d) + week(d, 1) + yearweek(d)
datediff(d, '2020-01-01') + timestampdiff(day, d, d) + to_days(d)
extract(year from d) + extract(year_month from d)
date_format(d, '%Y')
d > date '2020-01-01' and d < timestamp '2020-01-01 00:00:00'
timestampadd(hour, 1, d)
round(a) + round(a, 1) + ceil(a) + floor(a) + truncate(a, 1) + abs(a)
power(a, 2) + pow(a, 3) + sqrt(a) + ln(a) + log(a) + log2(a)
1.50 * a + 1e3 + .5 + 007
greatest(a, b) + least(a, b) + sign(a)
s = sha2(s, 256) or crc32(s) or unhex(s) = hex(a)
json_unquote(json_extract(j, '$.a'))
json_length(j) + json_valid(j) + json_contains(j, '1')
concat_ws('-', a, s, l)
lpad(a, 3, '0') = reverse(s)
(a, b) = (1, 2) or (a, b) in ((1, 2), (3, 4))
(a = 1) = (b = 2)
(a + 1) is null
a - (b - 1) + (a * b) * (a * 2)
a > 1 and (b > 1 and a < 5) or (a = 1 or b = 2)
st_x(point(a, b))
inet_aton(s) + ascii(s) + ord(s) + field(s, 'a') + find_in_set(s, 'a') + strcmp(s, 'a')
s sounds like 'a'
s = 'é' or s = ''
timestamp(d)
substring_index(s, '.', 1)
