// Puts Ethernet and NSH back on a packet, with the MACs swapped and the SI one lower. One stage.
// A packet that is diverted gets them as they came.
//
// The frame passes through a delay line as long as the header, which starts out holding the header. The input waits
// while the line empties, and the output has a beat in every cycle.
`default_nettype none
`include "nf_defs.vh"
`include "nf_shell.vh"
`include "nf_nsh.vh"

module nf_nsh_push #(
    parameter WIDTH = 512
) (
    input  wire                             clk,
    input  wire                             rst,
    input  wire                             advance,
    input  wire [WIDTH-1:0]                 s_data,
    input  wire                             s_last,
    input  wire [`NF_SHELL_HEADER_BITS-1:0] s_header,
    input  wire                             s_diverted,
    input  wire                             s_valid,
    output wire                             s_ready,
    output reg  [WIDTH-1:0]                 m_data,
    output wire                             m_last,
    output reg  [`NF_USER_LENGTH_BITS-1:0]  m_length,
    output reg                              m_diverted,
    output reg                              m_valid
);
    localparam BYTES = WIDTH / 8, LANE = $clog2(BYTES), LENGTH = `NF_USER_LENGTH_BITS;
    localparam SHORT = `NF_NSH_SHORT, LONG = `NF_NSH_LONG;
    localparam SHORT_FITS = BYTES - SHORT % BYTES, LONG_FITS = BYTES - LONG % BYTES;

    wire [95:0] macs = s_header[`NF_SHELL_HEADER_MACS];
    wire [7:0] flags = s_header[`NF_SHELL_HEADER_FLAGS];
    wire [31:0] key = s_header[`NF_SHELL_HEADER_KEY];
    wire has_tlv = s_header[`NF_SHELL_HEADER_HAS_TLV];
    wire [LENGTH-1:0] length = s_header[`NF_SHELL_HEADER_LENGTH];
    wire [LONG*8-1:0] header = {
        s_header[`NF_SHELL_HEADER_TLV], `NF_NSH_TLV_HEAD,
        key[7:0] - {7'd0, !s_diverted}, key[15:8], key[23:16], key[31:24],
        `NF_NSH_NEXT_ETHERNET, 4'd0, `NF_NSH_MD_TYPE, flags[1:0], has_tlv ? 6'd4 : 6'd2, 2'd0, flags[7:2],
        `NF_NSH_ETHERTYPE, s_diverted ? macs : {macs[47:0], macs[95:48]}
    };

    reg [LONG*8-1:0] line;
    reg [3:0] owed;  // a one for each beat that is still in the line, once the frame has ended
    reg midway, was_long, ended;

    wire emptying = owed[0];
    wire is_long = emptying ? was_long : has_tlv;
    wire [LONG*8-1:0] earlier = midway || emptying ? line : header;
    wire [WIDTH-1:0] later = emptying ? 0 : s_data;
    wire [WIDTH+LONG*8-1:0] joined = is_long ? {later, earlier} : {{(LONG-SHORT)*8{1'b0}}, later, earlier[SHORT*8-1:0]};

    wire [LANE-1:0] last_lane = length[LANE-1:0] - 1'b1;
    wire spills = last_lane >= (has_tlv ? LONG_FITS[LANE-1:0] : SHORT_FITS[LANE-1:0]);
    wire [3:0] whole_beats = has_tlv ? (1 << LONG / BYTES) - 1 : (1 << SHORT / BYTES) - 1;

    assign s_ready = advance && !emptying;
    assign m_last = ended && !emptying;

    always @(posedge clk) begin
        if (advance) begin
            m_valid <= s_valid || emptying;
            if (s_valid || emptying) {line, m_data} <= joined;
            if (emptying) begin
                owed <= owed >> 1;
            end else if (s_valid) begin
                {midway, ended, was_long, m_diverted} <= {!s_last, s_last, has_tlv, s_diverted};
                m_length <= length + (has_tlv ? LONG[LENGTH-1:0] : SHORT[LENGTH-1:0]);
                if (s_last) owed <= spills ? {whole_beats[2:0], 1'b1} : whole_beats;
            end
        end
        if (rst) {owed, midway, m_valid} <= 0;
    end
endmodule

`default_nettype wire
