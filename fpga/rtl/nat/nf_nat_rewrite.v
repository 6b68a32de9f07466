// Writes a packet's new endpoint and checksums into its beats, in three cycles. A dropped packet is left as it is.
//
// Every field is two bytes at an even offset, so a beat is a row of lanes, and each of nine patches may cover one.
`default_nettype none
`include "nf_nat_note.vh"

module nf_nat_rewrite #(
    parameter WIDTH = 512
) (
    input wire clk,
    input wire rst,

    // The user, the edit and the endpoint are beside every beat.
    input wire [WIDTH-1:0] s_data,
    input wire [WIDTH/8-1:0] s_keep,
    input wire s_valid,
    output wire advance,  // a register. The whole pipeline moves when it is high
    input wire s_last,
    input wire [`NF_USER_BITS-1:0] s_user,
    input wire [`NF_EDIT_BITS-1:0] s_edit,
    input wire [`NF_NAT_ENDPOINT_BITS-1:0] s_endpoint,

    output wire [WIDTH-1:0] m_axis_tdata,
    output wire [WIDTH/8-1:0] m_axis_tkeep,
    output wire m_axis_tvalid,
    input wire m_axis_tready,
    output wire m_axis_tlast,
    output wire [`NF_USER_BITS-1:0] m_axis_tuser
);
    localparam LANES = WIDTH / 16;
    localparam LANE_BITS = $clog2(LANES);
    localparam [7:0] STEP = LANES[7:0];
    localparam PATCHES = 9;
    localparam REST_BITS = `NF_USER_BITS + WIDTH / 8 + 1;

    function [18:0] total(input [17:0] sum, input [31:0] address, input [15:0] port);
        total = {1'b0, sum} + {3'd0, address[31:16]} + {3'd0, address[15:0]} + {3'd0, port};
    endfunction

    // Carries go round. Both outcomes are added at once, and a sum of all ones may be taken as either form of zero.
    function [15:0] checksum(input [18:0] sum, input never_zero);
        reg [16:0] plain, carried;
        begin
            plain = {1'b0, sum[15:0]} + {14'd0, sum[18:16]};
            carried = {1'b0, sum[15:0]} + {13'd0, {1'b0, sum[18:16]} + 4'd1};
            checksum = ~((never_zero ? carried[16] : plain[16]) ? carried[15:0] : plain[15:0]);
        end
    endfunction

    // The lane of 16-bit word `at` of the header whose offset over four is `header`. Headers begin two bytes past that.
    function [6:0] lane(input [5:0] header, input [3:0] at);
        lane = {header, 1'b1} + {3'd0, at};
    endfunction

    // ---- Stage 1: where each patch goes, and the new endpoint added to each sum ----

    wire [31:0] address = s_endpoint[`NF_NAT_ENDPOINT_ADDRESS];
    wire [15:0] port = s_endpoint[`NF_NAT_ENDPOINT_PORT];
    wire [5:0] ip = s_edit[`NF_EDIT_TAGGED] ? 6'd4 : 6'd3, l4 = s_edit[`NF_EDIT_L4], flow_l4 = s_edit[`NF_EDIT_FLOW_L4];
    wire tcp = s_edit[`NF_EDIT_TCP], icmp = s_edit[`NF_EDIT_ICMP];
    wire reverse = s_user[`NF_USER_REVERSE], error = s_edit[`NF_EDIT_ERROR], has_sum = s_edit[`NF_EDIT_HAS_FLOW_SUM];
    wire passes = s_user[`NF_USER_DROP] == `NF_DROP_NONE;

    reg [7:0] next_lane, first_lane_1;  // of the beat. It stops once it is past every patch
    reg [7*PATCHES-1:0] places_1;
    reg [PATCHES-1:0] wanted_1;
    reg [18:0] ip_sum_1, quote_ip_sum_1, flow_sum_1, error_sum_1;
    reg [31:0] address_1;
    reg [15:0] port_1;
    reg [WIDTH-1:0] data_1, data_2;
    reg [REST_BITS-1:0] rest_1, rest_2;
    reg never_zero_1, valid_1, valid_2;
    always @(posedge clk) begin
        if (advance) begin
            if (s_valid) next_lane <= s_last ? 8'd0 : next_lane[7] ? next_lane : next_lane + STEP;
            first_lane_1 <= next_lane;
            {valid_1, data_1, rest_1} <= {s_valid, s_data, s_user, s_last, s_keep};
            {address_1, port_1, never_zero_1} <= {address, port, s_edit[`NF_EDIT_NEVER_ZERO]};
            // A quote follows 8 bytes of ICMP, and its other end is the one that changes.
            places_1 <= {
                lane(ip, 4'd5), lane(ip, reverse ? 4'd8 : 4'd6), lane(ip, reverse ? 4'd9 : 4'd7),
                lane(flow_l4, icmp ? 4'd2 : reverse != error ? 4'd1 : 4'd0),
                lane(flow_l4, tcp ? 4'd8 : icmp ? 4'd1 : 4'd3),
                lane(l4, 4'd1), lane(l4, 4'd9), lane(l4, reverse ? 4'd10 : 4'd12), lane(l4, reverse ? 4'd11 : 4'd13)
            };
            wanted_1 <= passes ? {4'b1111, has_sum, {4{error}}} : {PATCHES{1'b0}};
            ip_sum_1 <= total(s_edit[`NF_EDIT_IP_SUM], address, 16'd0);
            quote_ip_sum_1 <= total(s_edit[`NF_EDIT_QUOTE_IP_SUM], address, 16'd0);
            flow_sum_1 <= total(s_edit[`NF_EDIT_FLOW_SUM], icmp ? 32'd0 : address, port);
            error_sum_1 <= total(s_edit[`NF_EDIT_ERROR_SUM], !has_sum ? {16'd0, port} : icmp ? 32'd0 : ~address, 16'd0);
            {valid_2, data_2, rest_2} <= {valid_1, data_1, rest_1};
        end
        if (rst) {next_lane, valid_1, valid_2} <= 10'd0;
    end

    // ---- Stage 2: each patch's value, and which lane of this beat it covers ----

    reg [16*PATCHES-1:0] values_2;
    always @(posedge clk)
        if (advance)
            values_2 <= {
                checksum(ip_sum_1, 1'b0), address_1, port_1, checksum(flow_sum_1, never_zero_1),
                checksum(error_sum_1, 1'b0), checksum(quote_ip_sum_1, 1'b0), address_1
            };

    wire [WIDTH-1:0] patched_2;
    genvar i, j;
    generate
        for (i = 0; i < LANES; i = i + 1) begin : lanes
            localparam [LANE_BITS-1:0] LANE = i;
            wire [PATCHES-1:0] covering_1;
            for (j = 0; j < PATCHES; j = j + 1) begin : patches
                assign covering_1[j] = wanted_1[j] && {1'b0, places_1[7*j+:7]} == {first_lane_1[7:LANE_BITS], LANE};
            end

            reg [PATCHES-1:0] covering_2;
            always @(posedge clk) if (advance) covering_2 <= covering_1;

            reg [15:0] value;
            integer k;
            always @* begin
                value = |covering_2 ? 16'd0 : {data_2[16*i+:8], data_2[16*i+8+:8]};
                for (k = 0; k < PATCHES; k = k + 1) value = value | values_2[16*k+:16] & {16{covering_2[k]}};
            end
            assign patched_2[16*i+:16] = {value[7:0], value[15:8]};
        end
    endgenerate

    // ---- Stage 3 ----

    nf_skid #(.BITS(REST_BITS + WIDTH)) out (
        .clk(clk), .rst(rst), .s_data({rest_2, patched_2}), .s_valid(valid_2), .s_ready(advance),
        .m_data({m_axis_tuser, m_axis_tlast, m_axis_tkeep, m_axis_tdata}),
        .m_valid(m_axis_tvalid), .m_ready(m_axis_tready)
    );

    wire unused = &{1'b0, first_lane_1};
endmodule

`default_nettype wire
