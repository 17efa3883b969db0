#!/bin/sh
# Remakes clip/ from ffmpeg's generators, so the demo owes no one a licence.
# Needs ffmpeg with libx264 and fontconfig, and the DejaVu fonts.
set -eu
cd "$(dirname "$0")"
rm -rf clip
mkdir clip

seconds=12
segment=2
fps=25
text="drawtext=fontcolor=white:x=(w-tw)/2"
clock='%{eif\:t/60\:d\:2}\:%{eif\:mod(t,60)\:d\:2}.%{eif\:mod(n*100/'$fps',100)\:d\:2}'

# Fixed key frames start every segment with one, in both renditions alike.
# B-frames are off and the tone stops a little early: either would otherwise
# push the last of the audio into one more, nearly empty, segment.
ffmpeg -hide_banner -loglevel warning -filter_complex "
	gradients=s=640x360:r=$fps:d=$seconds:n=3:c0=0x1e1b6e:c1=0x0b8f8a:c2=0x8e2a8f:
		x0=20:y0=20:x1=620:y1=340:speed=0.008,format=yuv420p,vignette=PI/5:dither=0,
	$text:y=62:fontsize=44:font='DejaVu Sans':text=ViPeeR,
	$text:y=146:fontsize=76:font='DejaVu Sans Mono':text='$clock',
	$text:y=248:fontsize=20:font='DejaVu Sans':alpha=0.8:text='segment %{eif\:t/$segment+1\:d} of $((seconds / segment))'[card];
	color=c=0xffd166:s=640x6:r=$fps[bar];
	[card][bar]overlay=x='W*(t/$seconds-1)':y=0:shortest=1,split[large][copy];
	[copy]scale=320:180[small];
	sine=f=330:r=48000:d=$seconds,atrim=end=$((seconds - 1)).98,volume=0.15,
		afade=t=in:d=1,afade=t=out:st=$((seconds - 1)):d=0.9[tone]" \
	-map '[large]' -map '[small]' -map '[tone]' \
	-c:v libx264 -preset slow -profile:v main -bf 0 -pix_fmt yuv420p -b:v:0 360k -b:v:1 120k \
	-g $((segment * fps)) -keyint_min $((segment * fps)) -sc_threshold 0 \
	-c:a aac -b:a 32k -fflags +bitexact \
	-f dash -seg_duration $segment -format_options movflags=+cmaf \
	-adaptation_sets 'id=0,streams=v id=1,streams=a' -hls_playlist 1 \
	-init_seg_name 'track$RepresentationID$-init.mp4' \
	-media_seg_name 'track$RepresentationID$-$Number$.m4s' \
	clip/manifest.mpd
