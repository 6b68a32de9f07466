// Watches frames go by and describes each one: see nf_header.vh. It takes a beat every cycle and never stalls.
//
// Beats move down a pipeline, and each header is picked out of them a stage after its place is known. So one circuit
// serves whether a beat holds every header or a part of one. A signal's suffix is its stage. What a stage has picked
// out may be stale until the frame reaches it; a frame that never does is at fault by its lengths alone.
//
// The descriptor comes NF_PARSER_LATENCY cycles after the beat with the last byte that it needs, which is never
// past the headers. An ICMP error needs the longest possible quote, or with SUM_ERRORS the whole frame.
`default_nettype none
`include "nf_header.vh"

module nf_parser #(
    parameter WIDTH = 512,
    parameter SUM_ERRORS = 0
) (
    input wire clk,
    input wire rst,

    input wire in_valid,
    input wire [WIDTH-1:0] in_data,
    input wire in_last,
    input wire [`NF_USER_BITS-1:0] in_user,

    // Two cycles before the rest, for a look-up that can start before the faults are known.
    output wire early_valid,
    output wire [`NF_HDR_KEY] early_key,
    output wire [`NF_USER_BITS-1:0] early_user,

    output reg out_valid,
    output reg [`NF_HDR_BITS-1:0] out_header,
    output reg [`NF_DROP_BITS-1:0] out_fault,
    output wire [`NF_USER_BITS-1:0] out_user
);
    localparam [13:0] BYTES = WIDTH[16:3];
    localparam [7:0] ICMP = 8'd1, TCP = 8'd6, UDP = 8'd17, SCTP = 8'd132;
    // A tag, two IP headers with every option, ICMP's header, and TCP's as far as its checksum.
    localparam [7:0] DEEPEST = 8'd164;

    function is_tag(input [15:0] ethertype);
        is_tag = ethertype == 16'h8100 || ethertype == 16'h88a8;
    endfunction

    // Words of options in an IP header. One that is too short is at fault anyway.
    function [4:0] options(input [3:0] words);
        options = words < 4'd5 ? 5'd0 : {1'b0, words - 4'd5};
    endfunction

    // ---- The beats ----

    reg [13:0] offset_0, offset_1, offset_2, offset_3, offset_4;
    reg [WIDTH-1:0] data_1, data_2, data_3, data_4;
    reg [4:1] valid, last;
    reg [3:0] first;
    always @(posedge clk) begin
        if (in_valid) begin
            offset_0 <= in_last ? 14'd0 : (offset_0 + BYTES) & ~(BYTES - 14'd1);
            first[0] <= in_last;
        end
        {offset_4, offset_3, offset_2, offset_1} <= {offset_3, offset_2, offset_1, offset_0};
        {data_4, data_3, data_2, data_1} <= {data_3, data_2, data_1, in_data};
        valid <= {valid[3:1], in_valid};
        last <= {last[3:1], in_last};
        first[3:1] <= first[2:0];
        if (rst) begin
            offset_0 <= 14'd0;
            first[0] <= 1'b1;
            valid <= 4'd0;
        end
    end

    reg [`NF_USER_BITS-1:0] user_1;
    wire [`NF_USER_BITS-1:0] user_4;
    always @(posedge clk) if (first[0]) user_1 <= in_user;
    nf_delay #(.BITS(`NF_USER_BITS), .CYCLES(3)) user_to_4 (.clk(clk), .in(user_1), .out(user_4));
    nf_delay #(.BITS(`NF_USER_BITS), .CYCLES(2)) user_to_6 (.clk(clk), .in(user_4), .out(early_user));
    nf_delay #(.BITS(`NF_USER_BITS), .CYCLES(2)) user_to_8 (.clk(clk), .in(early_user), .out(out_user));

    // ---- Stages 1 and 2: Ethernet, and where the transport header is ----

    wire [63:0] link_1;
    nf_grab #(.WIDTH(WIDTH), .FIRST(12), .BYTES(8)) grab_link (
        .clk(clk), .data(in_data), .offset(offset_0), .skip(1'b0), .field(link_1)
    );
    wire [15:0] outer_type_1 = link_1[63:48], inner_type_1 = link_1[31:16];
    wire tagged_1 = is_tag(outer_type_1);

    reg tagged_2, stacked_2, ipv4_2, ipv6_2;
    reg [4:0] skip_2;  // the words that a tag and options push the transport header back by
    always @(posedge clk) begin
        tagged_2 <= tagged_1;
        stacked_2 <= tagged_1 && is_tag(inner_type_1);
        ipv4_2 <= tagged_1 ? inner_type_1 == 16'h0800 : outer_type_1 == 16'h0800;
        ipv6_2 <= tagged_1 ? inner_type_1 == 16'h86dd : outer_type_1 == 16'h86dd;
        skip_2 <= tagged_1 ? options(link_1[11:8]) + 5'd1 : options(link_1[43:40]);
    end

    // ---- Stage 3: the IP header, the transport header, and the IP header that an error would quote ----

    wire [159:0] ip_3, quote_3;
    wire [143:0] l4_3;
    wire [223:0] after_ip_3;
    nf_grab #(.WIDTH(WIDTH), .FIRST(14), .BYTES(20)) grab_ip (
        .clk(clk), .data(data_2), .offset(offset_2), .skip(tagged_2), .field(ip_3)
    );
    nf_grab #(.WIDTH(WIDTH), .FIRST(34), .BYTES(28), .SKIP_BITS(4)) grab_transport (
        .clk(clk), .data(data_2), .offset(offset_2), .skip(skip_2[3:0]), .field(after_ip_3)
    );
    assign l4_3 = after_ip_3[223:80];
    assign quote_3 = after_ip_3[159:0];

    reg tagged_3, stacked_3, ipv4_3, ipv6_3;
    reg [4:0] skip_3;
    reg [16:0] ip_offset_3;  // of the beat, from the start of the IP header
    always @(posedge clk) begin
        {tagged_3, stacked_3, ipv4_3, ipv6_3, skip_3} <= {tagged_2, stacked_2, ipv4_2, ipv6_2, skip_2};
        ip_offset_3 <= {3'd0, offset_2} - (tagged_2 ? 17'd18 : 17'd14);
    end

    wire [15:0] ip_size_3 = {10'd0, ip_3[155:152], 2'b00}, ip_total_3 = ip_3[143:128];
    wire [15:0] quote_size_3 = {10'd0, quote_3[155:152], 2'b00};
    wire [7:0] proto_3 = ip_3[87:80], quote_proto_3 = quote_3[87:80], icmp_type_3 = l4_3[143:136];
    wire [7:0] l4_offset_3 = 8'd34 + {1'b0, skip_3, 2'b00};

    // The checksums are summed on the side, and are ready at stage 7.
    wire ip_right_7, error_right_7;
    nf_checksum #(.WIDTH(WIDTH)) ip_sum (
        .clk(clk), .valid(valid[3]), .first(first[3]), .data(data_3), .offset(ip_offset_3),
        .from(16'd0), .to(ip_size_3), .right(ip_right_7)
    );
    generate
        if (SUM_ERRORS != 0) begin : errors
            wire icmp_right, quote_right;
            nf_checksum #(.WIDTH(WIDTH)) icmp_sum (
                .clk(clk), .valid(valid[3]), .first(first[3]), .data(data_3), .offset(ip_offset_3),
                .from(ip_size_3), .to(ip_total_3), .right(icmp_right)
            );
            wire [5:0] quote_word = {2'b00, ip_3[155:152]} + 6'd2;
            wire [5:0] quote_end_word = quote_word + {2'b00, quote_3[155:152]};
            nf_checksum #(.WIDTH(WIDTH)) quote_sum (
                .clk(clk), .valid(valid[3]), .first(first[3]), .data(data_3), .offset(ip_offset_3),
                .from({8'd0, quote_word, 2'b00}), .to({8'd0, quote_end_word, 2'b00}), .right(quote_right)
            );
            assign error_right_7 = icmp_right && quote_right;
        end else begin : no_errors
            assign error_right_7 = 1'b1;
        end
    endgenerate

    // ---- Stage 4: the protocol, and the lengths that the headers claim ----

    reg tagged_4, stacked_4, ipv4_4, ipv6_4, bad_ip_4, bad_quote_4, fragment_4, later_fragment_4;
    reg tcp_4, udp_4, icmp_4, sctp_4, error_4, quotes_tcp_4, quotes_udp_4, quotes_icmp_4, quotes_sctp_4;
    reg [16:0] end_4, room_4;  // room: the bytes after the IP header, negative if the total is less than the header
    reg [7:0] l4_offset_4, needed_4;
    reg [6:0] quote_least_4;  // an error's header, the quoted IP header and 8 bytes
    reg [4:0] quote_skip_4;
    reg [159:0] ip_4, quote_4;
    reg [143:0] l4_4;
    always @(posedge clk) begin
        {tagged_4, stacked_4, ipv4_4, ipv6_4} <= {tagged_3, stacked_3, ipv4_3, ipv6_3};
        {ip_4, l4_4, quote_4, l4_offset_4} <= {ip_3, l4_3, quote_3, l4_offset_3};
        bad_ip_4 <= ip_3[159:156] != 4'd4 || ip_3[155:152] < 4'd5;
        fragment_4 <= |ip_3[109:96];
        later_fragment_4 <= |ip_3[108:96];
        end_4 <= {1'b0, ip_total_3} + (tagged_3 ? 17'd18 : 17'd14);
        room_4 <= {1'b0, ip_total_3} - {1'b0, ip_size_3};
        {tcp_4, udp_4, icmp_4, sctp_4} <= {proto_3 == TCP, proto_3 == UDP, proto_3 == ICMP, proto_3 == SCTP};
        error_4 <= proto_3 == ICMP && (icmp_type_3 == 8'd3 || icmp_type_3 == 8'd4 || icmp_type_3 == 8'd5 ||
                                       icmp_type_3 == 8'd11 || icmp_type_3 == 8'd12);
        case (proto_3)
            TCP: needed_4 <= l4_offset_3 + 8'd18;
            UDP, ICMP, SCTP: needed_4 <= l4_offset_3 + 8'd8;
            default: needed_4 <= l4_offset_3;
        endcase

        bad_quote_4 <= quote_3[159:156] != 4'd4 || quote_3[155:152] < 4'd5 || |quote_3[108:96];
        {quotes_tcp_4, quotes_udp_4} <= {quote_proto_3 == TCP, quote_proto_3 == UDP};
        {quotes_icmp_4, quotes_sctp_4} <= {quote_proto_3 == ICMP, quote_proto_3 == SCTP};
        quote_least_4 <= quote_size_3[6:0] + 7'd16;
        quote_skip_4 <= skip_3 + options(quote_3[155:152]);
    end

    wire [15:0] length_4 = {{(16 - `NF_USER_LENGTH_BITS) {1'b0}}, user_4[`NF_USER_LENGTH]};
    wire [15:0] udp_total_4 = l4_4[111:96], quote_total_4 = quote_4[143:128];
    wire [5:0] tcp_size_4 = {l4_4[47:44], 2'b00};
    wire [5:0] l4_size_4 = tcp_4 ? tcp_size_4 : udp_4 || icmp_4 ? 6'd8 : sctp_4 ? 6'd12 : 6'd0;

    // A frame is described once, by the first beat that completes what is needed.
    reg described;
    wire [13:0] last_byte_4 = offset_4 | (BYTES - 14'd1);
    wire complete_4 = last[4] || (error_4 ? SUM_ERRORS == 0 && last_byte_4 >= {6'd0, DEEPEST - 8'd1} :
                                            last_byte_4 >= {6'd0, needed_4 - 8'd1});
    reg [7:5] ready;
    always @(posedge clk) begin
        if (valid[4]) described <= !last[4] && (described || complete_4);
        {out_valid, ready} <= {ready, valid[4] && complete_4 && !described};
        if (rst) {described, out_valid, ready} <= 5'd0;
    end

    // ---- Stage 5: whether the lengths hold, and the transport header that an error quotes ----

    wire [143:0] quote_l4_5;
    nf_grab #(.WIDTH(WIDTH), .FIRST(62), .BYTES(18), .SKIP_BITS(5)) grab_quoted_transport (
        .clk(clk), .data(data_4), .offset(offset_4), .skip(quote_skip_4), .field(quote_l4_5)
    );

    // Whether `count` is at least `least`, with no long carry chain.
    function holds(input [15:0] count, input [6:0] least);
        holds = |count[15:7] || count[6:0] >= least;
    endfunction

    reg tagged_5, stacked_5, ipv4_5, ipv6_5, reverse_5, fragment_5, later_fragment_5;
    reg cut_tag_5, cut_ip_5, bad_ip_5, cut_packet_5, bad_l4_5, long_udp_5, bad_quote_5, stranger_5, long_quote_5;
    reg tcp_5, udp_5, icmp_5, sctp_5, error_5, quotes_tcp_5, quotes_udp_5, quotes_icmp_5, quotes_sctp_5;
    reg [7:0] l4_offset_5, payload_5, quote_l4_offset_5;
    reg [13:0] end_5;
    reg [159:0] ip_5, quote_5;
    reg [143:0] l4_5;
    always @(posedge clk) begin
        {tagged_5, stacked_5, ipv4_5, ipv6_5} <= {tagged_4, stacked_4, ipv4_4, ipv6_4};
        {fragment_5, later_fragment_5, reverse_5} <= {fragment_4, later_fragment_4, user_4[`NF_USER_REVERSE]};
        {tcp_5, udp_5, icmp_5, sctp_5, error_5} <= {tcp_4, udp_4, icmp_4, sctp_4, error_4};
        {quotes_tcp_5, quotes_udp_5} <= {quotes_tcp_4, quotes_udp_4};
        {quotes_icmp_5, quotes_sctp_5} <= {quotes_icmp_4, quotes_sctp_4};
        {ip_5, l4_5, quote_5, l4_offset_5, end_5} <= {ip_4, l4_4, quote_4, l4_offset_4, end_4[13:0]};
        payload_5 <= later_fragment_4 ? l4_offset_4 : l4_offset_4 + {2'b00, l4_size_4};
        quote_l4_offset_5 <= 8'd62 + {1'b0, quote_skip_4, 2'b00};

        cut_tag_5 <= tagged_4 && !holds(length_4, 7'd18);
        cut_ip_5 <= !holds(length_4, tagged_4 ? 7'd38 : 7'd34);
        bad_ip_5 <= bad_ip_4 || room_4[16];
        cut_packet_5 <= end_4 > {1'b0, length_4};
        bad_l4_5 <= !holds(room_4[15:0], {1'b0, l4_size_4}) || udp_4 && !holds(udp_total_4, 7'd8) ||
                    tcp_4 && (!holds(room_4[15:0], 7'd20) || tcp_size_4 < 6'd20);
        long_udp_5 <= udp_4 && !fragment_4 && udp_total_4 > room_4[15:0];

        // A quote ends with the error, or with the packet that it quotes if that is shorter.
        bad_quote_5 <= bad_quote_4 || !holds(room_4[15:0], quote_least_4) ||
                       !holds(quote_total_4, quote_least_4 - 7'd8);
        long_quote_5 <= holds(room_4[15:0], quote_least_4 + 7'd10) && holds(quote_total_4, quote_least_4 + 7'd2);
        stranger_5 <= quote_4[63:32] != ip_4[31:0];
    end

    // ---- Stages 6 to 8: the descriptor ----

    wire whole_5 = !fragment_5;
    wire [103:0] tuple_5, quoted_5;
    wire request_5, reply_5, quotes_request_5, quotes_reply_5;
    nf_tuple own (
        .ip(ip_5), .l4(l4_5[143:80]), .has_ports(whole_5 && (tcp_5 || udp_5 || sctp_5)), .icmp(whole_5 && icmp_5),
        .tuple(tuple_5), .request(request_5), .reply(reply_5)
    );
    nf_tuple quoted (
        .ip(quote_5), .l4(quote_l4_5[143:80]), .has_ports(quotes_tcp_5 || quotes_udp_5 || quotes_sctp_5),
        .icmp(quotes_icmp_5), .tuple(quoted_5), .request(quotes_request_5), .reply(quotes_reply_5)
    );

    function [2:0] segment(input [7:0] flags);
        casez (flags)
            8'b???0?010: segment = `NF_SEGMENT_SYN;
            8'b???1?010: segment = `NF_SEGMENT_SYN_ACK;
            8'b???1?000: segment = `NF_SEGMENT_ACK;
            8'b???1?001: segment = `NF_SEGMENT_FIN;
            8'b?????100: segment = `NF_SEGMENT_RST;
            default: segment = `NF_SEGMENT_BAD;
        endcase
    endfunction

    wire quotes_5 = whole_5 && error_5;
    wire mirror_5 = reverse_5 != quotes_5;  // a quoted packet was going the other way
    wire [`NF_HDR_KEY] key_5 = quotes_5 ? quoted_5 : tuple_5;
    wire [`NF_HDR_KEY] mirrored_5 = {
        key_5[`NF_HDR_KEY_DST], key_5[`NF_HDR_KEY_SRC], key_5[`NF_HDR_KEY_DST_PORT], key_5[`NF_HDR_KEY_SRC_PORT],
        key_5[`NF_HDR_KEY_PROTO]
    };
    wire [2:0] segment_5 = whole_5 && tcp_5 ? segment(l4_5[39:32]) : `NF_SEGMENT_ACK;

    reg [`NF_HDR_BITS-1:0] header_6, header_7;
    reg [`NF_DROP_BITS-1:0] fault_6, fault_7;
    reg faulty_7;
    always @(posedge clk) begin
        if (cut_tag_5) fault_6 <= `NF_DROP_TRUNCATED;
        else if (stacked_5) fault_6 <= `NF_DROP_TWO_TAGS;
        else if (ipv6_5) fault_6 <= `NF_DROP_NOT_IPV4;
        else if (!ipv4_5) fault_6 <= `NF_DROP_NOT_IP;
        else if (cut_ip_5 || !bad_ip_5 && cut_packet_5) fault_6 <= `NF_DROP_TRUNCATED;
        else if (bad_ip_5 || !later_fragment_5 && (bad_l4_5 || long_udp_5)) fault_6 <= `NF_DROP_MALFORMED;
        else fault_6 <= `NF_DROP_NONE;

        header_6[`NF_HDR_KEY] <= mirror_5 ? mirrored_5 : key_5;
        header_6[`NF_HDR_TUPLE] <= tuple_5;
        header_6[`NF_HDR_FRAGMENT] <= fragment_5;
        header_6[`NF_HDR_TCP] <= whole_5 && tcp_5;
        header_6[`NF_HDR_UDP] <= whole_5 && udp_5;
        header_6[`NF_HDR_ICMP_REQUEST] <= request_5;
        header_6[`NF_HDR_ICMP_REPLY] <= reply_5;
        header_6[`NF_HDR_ICMP_ERROR] <= quotes_5;
        header_6[`NF_HDR_UNREADABLE] <=
            quotes_5 && (bad_quote_5 || stranger_5 || quotes_icmp_5 && !quotes_request_5 && !quotes_reply_5);
        header_6[`NF_HDR_BAD_TCP_FLAGS] <= segment_5 == `NF_SEGMENT_BAD;
        header_6[`NF_HDR_UNSOUND_ERROR] <= 1'b0;
        header_6[`NF_HDR_QUOTES_TCP_CHECKSUM] <= quotes_5 && quotes_tcp_5 && long_quote_5;
        header_6[`NF_HDR_TAGGED] <= tagged_5;
        header_6[`NF_HDR_SEGMENT] <= segment_5;
        header_6[`NF_HDR_HAS_TCP_HEADER] <= tcp_5 && !later_fragment_5;
        header_6[`NF_HDR_TCP_PORTS] <= l4_5[143:112];
        header_6[`NF_HDR_TCP_FLAGS] <= l4_5[39:32];
        header_6[`NF_HDR_TCP_SEQ] <= l4_5[111:80];
        header_6[`NF_HDR_TCP_ACK] <= l4_5[79:48];
        header_6[`NF_HDR_L4] <= l4_offset_5;
        header_6[`NF_HDR_PAYLOAD] <= payload_5;
        header_6[`NF_HDR_END] <= end_5;
        header_6[`NF_HDR_QUOTE_L4] <= quote_l4_offset_5;
        header_6[`NF_HDR_IP_CHECKSUM] <= ip_5[79:64];
        header_6[`NF_HDR_L4_CHECKSUM] <= tcp_5 ? l4_5[15:0] : udp_5 ? l4_5[95:80] : l4_5[127:112];
        header_6[`NF_HDR_QUOTE_IP_CHECKSUM] <= quote_5[79:64];
        header_6[`NF_HDR_QUOTE_L4_CHECKSUM] <=
            quotes_tcp_5 ? quote_l4_5[15:0] : quotes_udp_5 ? quote_l4_5[95:80] : quote_l4_5[127:112];
        header_6[`NF_HDR_PLAIN_ECHO_REPLY] <=
            quotes_5 ? quotes_icmp_5 && quote_l4_5[143:128] == 16'd0 : icmp_5 && l4_5[143:128] == 16'd0;

        header_7 <= header_6;
        fault_7 <= fault_6;
        faulty_7 <= |fault_6;

        out_header <= header_7;
        out_header[`NF_HDR_UNSOUND_ERROR] <= header_7[`NF_HDR_ICMP_ERROR] && !error_right_7;
        if (faulty_7 || !ip_right_7) out_header[`NF_HDR_FACTS] <= 10'd0;
        out_fault <= faulty_7 || ip_right_7 ? fault_7 : `NF_DROP_BAD_CHECKSUM;
    end

    assign early_valid = ready[6];
    assign early_key = header_6[`NF_HDR_KEY];

    wire unused = &{1'b0, link_1, ip_5, quote_5, l4_5, quote_l4_5, quote_size_3, skip_2[4]};
endmodule

`default_nettype wire
