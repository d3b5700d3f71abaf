#!/usr/bin/perl
# services.pl NAME: small Perl services. Each takes its name, and tells its own worst delay.
use v5.36;
use Fcntl qw(F_SETPIPE_SZ);
use IO::Handle;
use Socket;
use Time::HiRes qw(CLOCK_MONOTONIC clock_gettime sleep);

sub now () { int(clock_gettime(CLOCK_MONOTONIC) * 1e9) }

sub fault ($work) {
    my $began = now;
    $work->();
    say "fault $began ", now;
}

# Does the work so many times, each after a pause of between $least and $most seconds.
sub serve ($count, $least, $most, $work) {
    my $harm = 0;
    for my $turn (1 .. $count) {
        sleep $least + rand($most - $least);
        my $began = now;
        $work->($turn);
        my $took = now() - $began;
        $harm = $took if $took > $harm;
    }
    say "harm $harm";
}

sub backtrack ($length) { ('a' x $length) =~ /^(a*)(a*)(a*)\1\2\3[bc]/ }

my %services = (
    # A client of memcached, with no period.
    dashboard => sub {
        socket(my $cache, AF_INET, SOCK_STREAM, 0) or die $!;
        connect($cache, pack_sockaddr_in(11211, INADDR_LOOPBACK)) or die $!;
        serve 100, 0.002, 0.025, sub ($) {
            syswrite $cache, "get speed\r\n";
            sysread $cache, my $reply, 100 or die $!;
        };
    },
    # Reads another's log from a small pipe, and once stops to compress the old one.
    logship => sub {
        fcntl STDIN, F_SETPIPE_SZ, 16384;
        while (<STDIN>) {
            fault sub { my $end = now() + 4e8; backtrack 10 while now() < $end } if $. == 140;
        }
    },
    # One of its requests makes a regular expression backtrack.
    parser => sub {
        serve 80, 0.002, 0.03, sub ($turn) {
            $turn == 45 ? fault sub { backtrack 110 } : backtrack 8;
        };
    },
    # Feeds a watchdog at 50 Hz, and once checks an image from the same loop.
    supervisor => sub {
        serve 60, 0.02, 0.02, sub ($turn) {
            fault sub { system 'sha256sum', 'image' } if $turn == 35;
        };
    },
    datalogger => sub {
        open my $file, '>>', '/mnt/readings' or die $!;
        serve 80, 0.005, 0.025, sub ($) { syswrite $file, "21.5\n" };
    },
);

srand 1;
STDOUT->autoflush;
$0 = shift;
$services{$0}->();
